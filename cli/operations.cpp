#include <fmt/ranges.h>
#include <unistd.h>

#include <breakeven/breakeven.hpp>

#include "commands.hpp"
#include "io/files.hpp"
#include "io/text.hpp"
#include "measure/both_sides.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {
namespace {

Options options_of(const OperationArguments& arguments) {
  Options options{.device = parse_device(arguments.device),
                  .overflow = parse_overflow(arguments.overflow),
                  .method = parse_method(arguments.method)};
  if (!arguments.dtype.empty()) options.dtype = parse_dtype(arguments.dtype);
  return options;
}

Array load(const std::string& path, const std::string& size_line) {
  io::SizeLine rule = io::SizeLine::detect;
  if (size_line != "auto") rule = size_line == "yes" ? io::SizeLine::yes : io::SizeLine::no;
  return io::parse_text(io::read_file(path), path == "-" ? "standard input" : path, rule);
}

void save(const Array& result, const OperationArguments& arguments) {
  if (arguments.output.empty() && isatty(STDOUT_FILENO) != 0 && report::is_large(result)) {
    return io::write_file("-", report::summarise(result));
  }
  const std::string path = arguments.output.empty() ? "-" : arguments.output;
  io::OutputFile file(path);
  io::write_text(result, [&](std::string_view text) { file.write(text); });
  file.commit();
  if (path != "-" && isatty(STDERR_FILENO) != 0) {
    fmt::print(stderr, "Wrote {} ({}, {}).\n", path, fmt::join(result.shape(), " x "),
               name_of(result.dtype()));
  }
}

bool prints_result(const OperationArguments& arguments) {
  return arguments.output.empty() || arguments.output == "-";
}

void check_outputs(const OperationArguments& arguments) {
  if (!arguments.output.empty()) io::check_writable(arguments.output);
  if (arguments.json.empty()) return;
  if (arguments.json == (prints_result(arguments) ? "-" : arguments.output)) {
    throw ValueError("the result and --json would go to the same place; name another with -o");
  }
  io::check_writable(arguments.json);
}

}  // namespace

int run_operation(Op op, const OperationArguments& given) {
  OperationArguments arguments = given;
  if (arguments.files.empty() && op == Op::matmul) {
    arguments.files = {"matrix_A.txt", "matrix_B.txt"};
    if (arguments.output.empty()) arguments.output = "result.txt";
    if (arguments.size_line == "auto") arguments.size_line = "yes";
  } else if (std::ssize(arguments.files) != array_count(op)) {
    throw ValueError(
        fmt::format("{} takes {}{}", name_of(op), array_count(op) == 1 ? "one file" : "two files",
                    op == Op::matmul ? ", or none for matrix_A.txt and matrix_B.txt" : ""));
  }
  Call call{.op = op, .by = io::parse_scalar(arguments.by), .options = options_of(arguments)};
  if (arguments.axis) call.axes = {Dims{*arguments.axis}, true};
  check_outputs(arguments);
  std::vector<Array> arrays;
  for (const std::string& path : arguments.files) {
    const bool is_repeated = !arrays.empty() && path == arguments.files[0];
    call.arrays.push_back(
        arrays.emplace_back(is_repeated ? arrays[0] : load(path, arguments.size_line)));
  }

  Explanation explanation;
  if (!arguments.compare) {
    const ResultSpec spec = call.result();
    const Array result(spec.shape, spec.dtype);
    if (arguments.explain || !arguments.json.empty()) call.options.explanation = &explanation;
    call.run(result);
    if (arguments.explain) fmt::print(stderr, "{}", report::to_text(explanation));
    save(result, arguments);
    if (!arguments.json.empty()) io::write_file(arguments.json, report::to_json(explanation));
    return 0;
  }

  Array result;
  const measure::Comparison comparison = measure::compare_sides(call, arguments.budget, result);
  if (arguments.explain) {
    explanation = call.explain();
    fmt::print(stderr, "{}", report::to_text(explanation));
  }
  const bool is_right = std::ranges::all_of(comparison.results, &measure::Record::verified);
  if (is_right) save(result, arguments);
  // The table must not end up inside a matrix or a JSON document.
  const bool is_stdout_taken = prints_result(arguments) || arguments.json == "-";
  fmt::print(is_stdout_taken ? stderr : stdout, "{}", report::to_text(comparison));
  if (!arguments.json.empty()) {
    io::write_file(arguments.json,
                   report::to_json(comparison, arguments.explain ? &explanation : nullptr));
  }
  return is_right ? 0 : exit_failed;
}

}  // namespace breakeven::cli
