#include "measure/questions.hpp"

#include "commands.hpp"

namespace breakeven::cli {
namespace {

measure::Setup setup_of(const QuestionArguments& arguments) {
  const Device device = parse_device(arguments.call.device);
  measure::Setup setup = setup_with_progress(arguments.report);
  setup.device = device;
  setup.profile = arguments.profile;
  return setup;
}

/// Asks about an operation, on the files that are named or else on random data.
int ask(const QuestionArguments& arguments, Op op, const std::vector<std::string>& files,
        const auto& answer) {
  measure::Question question{{.op = op, .options = arguments.call.options()},
                             measure::Size::parse(arguments.size)};
  std::vector<std::string> inputs = files;
  std::erase(inputs, "-");
  if (!arguments.profile.empty()) inputs.push_back(arguments.profile);
  arguments.report.check(inputs);
  const std::vector<Array> arrays =
      files.empty() ? std::vector<Array>() : arguments.call.load(op, files);
  question.call.arrays.assign(arrays.begin(), arrays.end());
  const measure::Report report = answer(setup_of(arguments), question);
  return publish(report, arguments.report);
}

int ask_about_words(const QuestionArguments& arguments, const auto& answer) {
  return ask(arguments, parse_op(arguments.words[0]),
             {arguments.words.begin() + 1, arguments.words.end()}, answer);
}

}  // namespace

int run_compare(const QuestionArguments& arguments) {
  if (!arguments.words.empty()) {
    if (arguments.experiment != 0)
      throw ValueError("give either --experiment or something to compare, not both");
    return ask_about_words(arguments, measure::compare);
  }
  if (!arguments.size.empty() || !arguments.call.dtype.empty()) {
    throw ValueError(
        "the experiments have their own sizes and types; name an operation, as in `compare add "
        "--size 1e6`");
  }
  return ask(arguments, Op::add, {}, [&](const measure::Setup& setup, const auto&) {
    return measure::experiments(setup, arguments.experiment);
  });
}

int run_streams(const QuestionArguments& arguments) {
  measure::StreamChoices choices;
  if (!arguments.streams.empty()) choices.counts = arguments.streams;
  if (!arguments.wait.empty()) choices.wait = measure::parse_wait(arguments.wait);
  return ask(arguments, Op::add, arguments.words,
             [&](const measure::Setup& setup, const measure::Question& question) {
               return measure::streams(setup, question, choices);
             });
}

int run_tune(const QuestionArguments& arguments) {
  return ask_about_words(arguments, measure::tune);
}

}  // namespace breakeven::cli
