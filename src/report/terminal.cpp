#include "report/terminal.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include <fmt/color.h>
#include "core/units.hpp"
#include "io/numbers.hpp"
#include "report/display.hpp"
#include "report/table.hpp"

namespace breakeven::report {
namespace {

std::string describe(const GpuInfo& gpu) {
  std::vector<Row> rows = {
      {"compute capability", fmt::format("{}.{}", gpu.capability_major, gpu.capability_minor)},
      {"multiprocessors", std::to_string(gpu.multiprocessors)},
      {"CUDA cores", gpu.cuda_cores ? std::to_string(*gpu.cuda_cores) : "unknown"},
      {"memory", format_bytes(gpu.memory_bytes)},
      {"peak bandwidth", format_figure(gpu.peak_bytes_per_second / 1e9) + " GB/s"},
      {"largest block", fmt::format("{} threads, within {}", gpu.max_threads_per_block,
                                    fmt::join(gpu.max_block, " x "))},
      {"largest grid", fmt::format("{}", fmt::join(gpu.max_grid, " x "))},
      {"shared memory", format_bytes(gpu.max_shared_bytes_per_block) + " a block"}};
  if (!gpu.problem.empty()) rows.push_back({"not usable", gpu.problem});
  return fmt::format("gpu:{}  {}\n{}", gpu.index, gpu.name, format_table(rows, "ll"));
}

/// The first and last few of `count` positions, with -1 for the gap.
std::vector<int64_t> ends_of(int64_t count) {
  constexpr int64_t edge = 3;
  std::vector<int64_t> positions;
  for (int64_t i = 0; i < count; ++i) {
    const bool skips = i == edge && count > 2 * edge;
    positions.push_back(skips ? -1 : i);
    if (skips) i = count - edge - 1;
  }
  return positions;
}

}  // namespace

std::string to_text(const Machine& machine) {
  const CpuInfo& cpu = machine.cpu;
  std::string cores = std::to_string(cpu.cores);
  if (cpu.threads != cpu.cores)
    cores += fmt::format(" ({} in use)", count_of(cpu.threads, "thread"));
  std::string text = fmt::format("cpu    {}\n{}", cpu.name,
                                 format_table({{"usable cores", cores},
                                               {"vector instructions", cpu.vector_instructions},
                                               {"matrix instructions", cpu.matrix_instructions},
                                               {"memory", format_bytes(cpu.memory_bytes)}},
                                              "ll"));
  for (const GpuInfo& gpu : machine.gpus) text += describe(gpu);
  if (machine.gpus.empty()) text += fmt::format("No GPU: {}.\n", machine.no_gpu_reason);
  return text;
}

std::string to_text(const Profile& profile) {
  const auto bytes = [](double rate) { return format_figure(rate / 1e9) + " GB/s"; };
  const auto rows_of = [&](const Rates& rates) {
    const auto operations = [](double rate) { return format_figure(2 * rate / 1e12) + " Top/s"; };
    return std::vector<Row>{{"memory", bytes(rates.memory)},
                            {"int8 products", operations(rates.int8)},
                            {"float32 products", operations(rates.float32)},
                            {"float64 products", operations(rates.float64)}};
  };
  std::string text =
      fmt::format("{}, {}\n{}", profile.cpu_name, count_of(profile.cpu.units, "thread"),
                  format_table(rows_of(profile.cpu), "lr"));
  for (const Profile::Gpu& gpu : profile.gpus) {
    const Link& link = gpu.measured.link;
    std::vector<Row> rows = rows_of(gpu.measured.rates);
    rows.insert(rows.end(), {{"link, pinned memory", bytes(link.pinned)},
                             {"link, ordinary memory", bytes(link.staged)},
                             {"launch and wait", format_seconds(gpu.measured.rates.wait)},
                             {"start-up", format_seconds(link.start_up)}});
    text += fmt::format("{}\n{}", gpu.name, format_table(rows, "lr"));
  }
  return text;
}

std::string to_text(const Explanation& explanation) {
  std::vector<Row> rows = {
      {"device", fmt::format("{}: {}", name_of(explanation.device), explanation.device_reason)}};
  std::vector<std::string> predictions;
  if (explanation.cpu_seconds)
    predictions.push_back("CPU " + format_seconds(*explanation.cpu_seconds));
  if (explanation.gpu_seconds)
    predictions.push_back("GPU " + format_seconds(*explanation.gpu_seconds));
  if (!predictions.empty())
    rows.push_back({"", fmt::format("predicted: {}", fmt::join(predictions, ", "))});
  if (!explanation.rates.empty()) rows.push_back({"rates", explanation.rates});
  if (!explanation.kernels.empty())
    rows.push_back({"kernel", fmt::format("{}", fmt::join(explanation.kernels, "; "))});
  if (explanation.scheme.empty()) return format_table(rows, "ll", "");

  rows.push_back({"scheme", explanation.scheme});
  if (explanation.int8_products > 0) {
    rows.back()[1] += ", " + count_of(explanation.int8_products, "int8 product");
  }
  for (std::string_view rest = explanation.scheme_reason; !rest.empty();) {
    const size_t end = std::min(rest.find("; "), rest.size());
    rows.push_back({"", std::string(rest.substr(0, end))});
    rest.remove_prefix(std::min(end + 2, rest.size()));
  }
  rows.push_back(
      {"memory", fmt::format("{} of scratch, {}", format_bytes(explanation.scratch_bytes),
                             count_of(explanation.tiles, "tile"))});
  return format_table(rows, "ll", "");
}

std::string to_text(const Report& report, bool in_colour) {
  const auto styled = [&](const std::string& words, fmt::text_style style) {
    return fmt::format(in_colour ? style : fmt::text_style(), "{}", wrap(words)) + "\n";
  };
  const auto verdict_of = [&](const Section& section) {
    return styled(section.verdict,
                  fmt::emphasis::bold | fg(section.has_failed ? fmt::terminal_color::red
                                                              : fmt::terminal_color::green));
  };
  std::string text;
  for (const std::string& line : preamble_of(report)) text += styled(line, {});
  for (const Section& section : report.sections) {
    text += (text.empty() ? "" : "\n") + styled(heading_of(section), fmt::emphasis::bold);
    for (Table& table : tables_of(section)) {
      if (table.rows[0].empty()) table.rows.erase(table.rows.begin());
      if (!table.title.empty()) text += styled(table.title, fg(fmt::terminal_color::cyan));
      text += format_table(table.rows, table.alignment);
    }
    for (const std::string& note : section.notes) text += styled(note, {});
    text += verdict_of(section);
  }
  if (report.is_listing || report.sections.size() < 2) return text;
  text += "\n" + styled("The verdicts", fmt::emphasis::bold);
  for (const Section& section : report.sections)
    text += styled(heading_of(section), fg(fmt::terminal_color::cyan)) + verdict_of(section);
  return text;
}

bool is_large(const ConstView& matrix) {
  const int rank = matrix.shape.size();
  return (rank == 1 || rank == 2) && (matrix.shape[0] > 40 || (rank == 2 && matrix.shape[1] > 20));
}

std::string summarise(const ConstView& matrix) {
  if (matrix.shape.size() == 1)
    return summarise({matrix.data, matrix.dtype, {matrix.shape[0], 1}, {matrix.strides[0], 0}});
  const std::vector<int64_t> cols = ends_of(matrix.shape[1]);
  std::vector<Row> rows;
  for (const int64_t row : ends_of(matrix.shape[0])) {
    Row& cells = rows.emplace_back();
    for (const int64_t col : cols) {
      cells.push_back(row < 0 || col < 0 ? "..." : io::format_element(matrix, {row, col}));
    }
  }
  return fmt::format("{} x {}, {} (-o FILE, or a pipe, gets every entry)\n{}", matrix.shape[0],
                     matrix.shape[1], name_of(matrix.dtype),
                     format_table(rows, std::string(cols.size(), 'r')));
}

}  // namespace breakeven::report
