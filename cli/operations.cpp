#include <fmt/ranges.h>
#include <unistd.h>

#include "commands.hpp"
#include "io/files.hpp"
#include "io/matrix_file.hpp"
#include "measure/questions.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {
namespace {

void save(const Array& result, const std::string& output) {
  if (output.empty() && isatty(STDOUT_FILENO) != 0 && report::is_large(result))
    return io::write_file("-", report::summarise(result));
  const std::string path = output.empty() ? "-" : output;
  io::save(path, result);
  if (path != "-" && isatty(STDERR_FILENO) != 0) {
    fmt::print(
        stderr, "Wrote {} ({}, {}).\n", path,
        result.shape().empty() ? "one value" : fmt::format("{}", fmt::join(result.shape(), " x ")),
        name_of(result.dtype()));
  }
}

/// With no files, matmul takes those of the classic exercise.
OperationArguments with_defaults(Op op, OperationArguments arguments) {
  if (op != Op::matmul || !arguments.files.empty()) return arguments;
  arguments.files = {"matrix_A.txt", "matrix_B.txt"};
  if (arguments.output.empty()) arguments.output = "result.txt";
  if (arguments.call.size_line == "auto") arguments.call.size_line = "yes";
  return arguments;
}

void check_outputs(const OperationArguments& arguments) {
  const ReportArguments& report = arguments.report;
  if (!arguments.compare && (!report.csv.empty() || !report.html.empty() || report.budget))
    throw ValueError("--csv, --html and --budget need --compare");
  if (!arguments.output.empty()) io::check_writable(arguments.output);
  std::vector<std::string> others = arguments.files;
  std::erase(others, "-");
  others.push_back(arguments.output.empty() ? "-" : arguments.output);
  report.check(others);
}

measure::Report compare_sides(const Call& call, const ReportArguments& arguments) {
  measure::Setup setup = setup_with_progress(arguments);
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

std::vector<Array> CallArguments::load(Op op, const std::vector<std::string>& files) const {
  if (std::ssize(files) != array_count(op)) {
    throw ValueError(
        fmt::format("{} takes {}", name_of(op), array_count(op) == 1 ? "one file" : "two files"));
  }
  io::SizeLine rule = io::SizeLine::detect;
  if (size_line != "auto") rule = size_line == "yes" ? io::SizeLine::yes : io::SizeLine::no;
  std::vector<Array> arrays = {io::load(files[0], rule)};
  if (files.size() == 2)
    arrays.push_back(files[1] == files[0] ? arrays[0] : io::load(files[1], rule));
  return arrays;
}

int run_operation(Op op, const OperationArguments& given) {
  const OperationArguments arguments = with_defaults(op, given);
  Call call{.op = op, .by = io::parse_scalar(arguments.by), .options = arguments.call.options()};
  if (arguments.axis) call.axes = {Dims{*arguments.axis}, true};
  check_outputs(arguments);
  const std::vector<Array> arrays = arguments.call.load(op, arguments.files);
  call.arrays.assign(arrays.begin(), arrays.end());

  // First, so that it is the one to start CUDA, and can time that.
  std::optional<measure::Report> comparison;
  if (arguments.compare) comparison = compare_sides(call, arguments.report);

  Explanation explanation;
  if (!comparison || !comparison->has_failed()) {
    const ResultSpec spec = call.result();
    const Array result(spec.shape, spec.dtype);
    if (arguments.explain || !arguments.report.json.empty())
      call.options.explanation = &explanation;
    call.run(result);
    if (arguments.explain) fmt::print(stderr, "{}", report::to_text(explanation));
    save(result, arguments.output);
  }
  if (comparison) {
    return publish(*comparison, arguments.report,
                   arguments.output.empty() || arguments.output == "-",
                   arguments.explain ? &explanation : nullptr);
  }
  if (!arguments.report.json.empty())
    io::write_file(arguments.report.json, report::to_json(explanation));
  return 0;
}

}  // namespace breakeven::cli
