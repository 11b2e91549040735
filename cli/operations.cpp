#include <fmt/ranges.h>
#include <unistd.h>

#include <breakeven/files.hpp>
#include "commands.hpp"
#include "core/files.hpp"
#include "io/numbers.hpp"
#include "io/writer.hpp"
#include "measure/questions.hpp"
#include "ops/arrays.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {
namespace {

void deliver(const Array& result, const std::string& output) {
  if (output.empty() && isatty(STDOUT_FILENO) != 0 && report::is_large(result))
    return write_file("-", report::summarise(result));
  const std::string path = output.empty() ? "-" : output;
  save(path, result);
  if (path != "-" && isatty(STDERR_FILENO) != 0) {
    fmt::print(
        stderr, "Wrote {} ({}, {}).\n", path,
        result.shape().empty() ? "one value" : fmt::format("{}", fmt::join(result.shape(), " x ")),
        name_of(result.dtype()));
  }
}

/// With no files, matmul takes those of the classic exercise.
OperationArguments with_defaults(Op op, OperationArguments arguments) {
  if (!is_product(op) || !arguments.files.empty()) return arguments;
  arguments.files = {"matrix_A.txt", "matrix_B.txt"};
  if (arguments.output.empty()) arguments.output = "result.txt";
  arguments.call.is_strict = arguments.call.size_line != false;
  return arguments;
}

void check_outputs(const OperationArguments& arguments) {
  const ReportArguments& report = arguments.report;
  if (!arguments.compare && (!report.csv.empty() || !report.html.empty() || report.budget))
    throw ValueError("--csv, --html and --budget need --compare");
  if (!arguments.output.empty()) check_writable(arguments.output);
  std::vector<std::string> others = arguments.files;
  std::erase(others, "-");
  others.push_back(arguments.output.empty() ? "-" : arguments.output);
  report.check(others);
}

Report compare_sides(const Call& call, const ReportArguments& arguments) {
  Setup setup = setup_with_progress(arguments);
  if (call.options.device && call.options.device->is_gpu()) setup.device = call.options.device;
  return measure::compare_sides(setup, call);
}

}  // namespace

Options CallArguments::options() const {
  Options options{.device = parse_device(device),
                  .overflow = parse_overflow(overflow),
                  .method = parse_method(method)};
  if (!dtype.empty()) options.dtype = parse_dtype(dtype);
  return options;
}

Array CallArguments::load(const std::string& path, const std::string& output) const {
  std::error_code absent;
  return breakeven::load(
      path, {.size_line = size_line,
             .header = header,
             .decimal = io::parse_mark("decimal", decimal),
             .is_strict = is_strict,
             .maps = true,
             .note = [](const std::string& note) { fmt::print(stderr, "{}\n", note); },
             .labels = labels,
             .delimiter = io::parse_mark("delimiter", delimiter),
             .empty_rows = empty_rows,
             .is_lossless =
                 std::filesystem::is_regular_file(output, absent) &&
                 std::filesystem::equivalent(path == "-" ? "/dev/stdin" : path, output, absent)});
}

std::vector<Array> CallArguments::load(Op op, const std::vector<std::string>& files,
                                       const std::string& output) const {
  if (std::ssize(files) != array_count(op)) {
    throw ValueError(
        fmt::format("{} takes {}", name_of(op), array_count(op) == 1 ? "one file" : "two files"));
  }
  std::vector<Array> arrays = {load(files[0], output)};
  if (files.size() == 2)
    arrays.push_back(files[1] == files[0] ? arrays[0] : load(files[1], output));
  return arrays;
}

int run_convert(const OperationArguments& arguments) {
  const Options options = arguments.call.options();
  io::Format::of(arguments.output);
  check_outputs(arguments);
  const Array array = arguments.call.load(arguments.files[0], arguments.output);
  deliver(options.dtype ? cast(array, *options.dtype, options.overflow) : array, arguments.output);
  return 0;
}

int run_operation(Op op, const OperationArguments& given) {
  const OperationArguments arguments = with_defaults(op, given);
  Call call{.op = op, .by = io::parse_scalar(arguments.by), .options = arguments.call.options()};
  const io::Format format = io::Format::of(arguments.output);
  // In text, a row of column sums should stay a row.
  if (arguments.axis) call.axes = {Dims{*arguments.axis}, format.kind != io::Format::Kind::npy};
  check_outputs(arguments);
  const std::vector<Array> arrays = arguments.call.load(op, arguments.files, arguments.output);
  call.arrays.assign(arrays.begin(), arrays.end());

  format.check(call.result().shape);

  // First, so that it is the one to start CUDA, and can time that.
  std::optional<Report> comparison;
  if (arguments.compare) comparison = compare_sides(call, arguments.report);

  Explanation explanation;
  if (!comparison || !comparison->has_failed()) {
    const ResultSpec spec = call.result();
    const Array result(spec.shape, spec.dtype);
    if (arguments.explain || !arguments.report.json.empty())
      call.options.explanation = &explanation;
    call.run(result);
    if (arguments.explain) fmt::print(stderr, "{}", report::to_text(explanation));
    deliver(result, arguments.output);
  }
  if (comparison) {
    return publish(*comparison, arguments.report,
                   arguments.output.empty() || arguments.output == "-",
                   arguments.explain ? &explanation : nullptr);
  }
  if (!arguments.report.json.empty())
    write_file(arguments.report.json, report::to_json(explanation));
  return 0;
}

}  // namespace breakeven::cli
