#include "measure/questions.hpp"

#include <fmt/format.h>
#include "commands.hpp"

namespace breakeven::cli {
namespace {

Setup setup_of(const QuestionArguments& arguments) {
  const Device device = parse_device(arguments.call.device);
  Setup setup = setup_with_progress(arguments.report);
  setup.device = device;
  setup.profile = arguments.profile;
  return setup;
}

/// Asks about an operation, on the files that are named or else on random data.
int ask(const QuestionArguments& arguments, Op op, const std::vector<std::string>& files,
        const auto& answer) {
  if (arguments.has_kernel_flags)
    throw ValueError("flags such as --block and --list are for a file with your own kernel");
  Operation question{{.op = op, .options = arguments.call.options()}, Size::parse(arguments.size)};
  std::vector<std::string> inputs = files;
  std::erase(inputs, "-");
  if (!arguments.profile.empty()) inputs.push_back(arguments.profile);
  arguments.report.check(inputs);
  const std::vector<Array> arrays =
      files.empty() ? std::vector<Array>() : arguments.call.load(op, files);
  question.call.arrays.assign(arrays.begin(), arrays.end());
  const Report report = answer(question, setup_of(arguments));
  return publish(report, arguments.report);
}

int ask_about_kernel(const QuestionArguments& arguments, const auto& answer) {
  KernelFile request = arguments.kernel;
  request.path = arguments.words[0];
  request.size = Size::parse(arguments.size);
  if (arguments.words.size() > 1)
    throw ValueError(fmt::format(
        "'{}' is not an operation, and a kernel's data is given by --arg NAME=FILE", request.path));
  if (!arguments.call.dtype.empty())
    throw ValueError("a kernel's types come from its source, so --dtype does not apply");
  arguments.report.check({request.path == "-" ? "" : request.path});
  const Report report =
      arguments.lists ? list_kernels(request) : answer(request, setup_of(arguments));
  const int status = publish(report, arguments.report);
  return arguments.lists && status != 0 ? exit_bad_input : status;
}

int ask_about_words(const QuestionArguments& arguments, const auto& answer) {
  if (!is_op(arguments.words[0])) return ask_about_kernel(arguments, answer);
  return ask(arguments, parse_op(arguments.words[0]),
             {arguments.words.begin() + 1, arguments.words.end()}, answer);
}

/// Any of a program's words may name a file of its own.
void check_reports_beside_program(const QuestionArguments& arguments) {
  std::vector<std::string> words = arguments.program;
  words.insert(words.end(), arguments.words.begin(), arguments.words.end());
  std::erase_if(words, [](const std::string& word) { return word.empty() || word == "-"; });
  arguments.report.check(words);
}

int tune_program(const QuestionArguments& arguments) {
  const KernelFile& flags = arguments.kernel;
  if (arguments.words.size() != (arguments.runs ? 1 : 0))
    throw ValueError(
        "give either `tune FILE --run`, perhaps with -- and its arguments, or `tune -- COMMAND`");
  for (const auto& [flag, is_given] : {std::pair("--list", arguments.lists),
                                       {"--size", !arguments.size.empty()},
                                       {"--dtype", !arguments.call.dtype.empty()},
                                       {"--cpu", !flags.cpu.empty()},
                                       {"--expect", !flags.expects.empty()},
                                       {"--arg", !flags.args.empty()},
                                       {"--block", !flags.blocks.empty()},
                                       {"--grid", !flags.grids.empty()},
                                       {"--shared", !flags.shared.empty()},
                                       {"--where", !flags.wheres.empty()}}) {
    if (is_given)
      throw ValueError(
          fmt::format("a program brings its own launches and data, so {} does not apply", flag));
  }
  const Command command{arguments.program,     arguments.runs ? arguments.words[0] : "",
                        flags.kernel,          flags.params,
                        flags.include_folders, flags.defines,
                        flags.timeout,         flags.tolerance};
  check_reports_beside_program(arguments);
  const Report report = tune(command, setup_of(arguments));
  return publish(report, arguments.report);
}

}  // namespace

int run_compare(const QuestionArguments& arguments) {
  if (!arguments.words.empty()) {
    if (arguments.experiment != 0)
      throw ValueError("give either --experiment or something to compare, not both");
    return ask_about_words(
        arguments, [](const auto& what, const Setup& setup) { return compare(what, setup); });
  }
  if (!arguments.size.empty() || !arguments.call.dtype.empty()) {
    throw ValueError(
        "the experiments have their own sizes and types; name an operation, as in `compare add "
        "--size 1e6`");
  }
  return ask(arguments, Op::add, {}, [&](const auto&, const Setup& setup) {
    return measure::experiments(setup, arguments.experiment);
  });
}

int run_streams(const QuestionArguments& arguments) {
  measure::StreamChoices choices;
  if (!arguments.streams.empty()) choices.counts = arguments.streams;
  if (!arguments.wait.empty()) choices.wait = measure::parse_wait(arguments.wait);
  return ask(arguments, Op::add, arguments.words,
             [&](const Operation& question, const Setup& setup) {
               return measure::streams(question, setup, choices);
             });
}

int run_trace(const QuestionArguments& arguments) {
  if (!arguments.words.empty() || arguments.program.empty())
    throw ValueError(
        "trace takes a program after --, as in `breakeven trace --html page.html -- ./program`");
  check_reports_beside_program(arguments);
  const Report report = trace({arguments.program}, setup_of(arguments));
  return publish(report, arguments.report);
}

int run_tune(const QuestionArguments& arguments) {
  if (arguments.runs || !arguments.program.empty()) return tune_program(arguments);
  if (arguments.words.empty())
    throw ValueError("tune needs an operation, a file with a kernel, or -- and a program");
  return ask_about_words(arguments,
                         [](const auto& what, const Setup& setup) { return tune(what, setup); });
}

}  // namespace breakeven::cli
