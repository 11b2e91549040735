#include "report/display.hpp"

#include <fmt/format.h>

#include <map>

#include "core/units.hpp"
#include "measure/verdicts.hpp"

namespace breakeven::report {
namespace {

using measure::describe;

std::string percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share < 0.0995 ? 1 : 0);
}

std::string interval_of(const Record& record) {
  const Estimate& seconds = record.seconds;
  if (record.predicted) return "predicted";
  if (seconds.samples == 1) return "one run";
  const double reach = greater(seconds.high - seconds.median, seconds.median - seconds.low);
  return fmt::format("{}±{}", seconds.is_doubtful() ? "*" : "", percent(reach / seconds.median));
}

std::string rate_of(const Record& record) {
  if (record.scope == Scope::launch) return "";
  const bool counts_operations = record.operations > 0;
  const double giga =
      (counts_operations ? record.operations : record.bytes) / record.seconds.median / 1e9;
  const bool is_tera = counts_operations && giga >= 1000;
  return fmt::format("{} {}{}/s", format_figure(is_tera ? giga / 1000 : giga), is_tera ? "T" : "G",
                     counts_operations ? "op" : "B");
}

std::string ceiling_of(const Record& record) {
  return record.ceiling.empty()
             ? ""
             : fmt::format("{} {}", percent(record.ceiling_share), record.ceiling);
}

std::string time_or_nothing(double seconds) { return seconds > 0 ? format_seconds(seconds) : ""; }

std::string rank_of(const Record& record) {
  return std::array{"", "tied", "best", "unverified"}[static_cast<int>(record.rank)];
}

std::string fault_of(const Record& record) {
  return (record.is_refused ? "not run: " : "WRONG: ") + record.fault;
}

/// A row's names, then its time and `details`, or else its fault.
Row row_of(Row names, const Record& record, const auto& details) {
  if (!record.has_time()) {
    names.push_back(fault_of(record));
    return names;
  }
  names.insert(names.end(), {format_seconds(record.seconds.median), interval_of(record)});
  std::ranges::copy(details(), std::back_inserter(names));
  return names;
}

Table variants_table(const Group& group) {
  Table table{
      group.title, "llrrrrll", {{"", "", "median", "95%", "warm", "rate", "of ceiling", ""}}};
  for (const Record& record : group.records) {
    table.rows.push_back(row_of({record.variant, describe(record.scope)}, record, [&] {
      return Row{time_or_nothing(record.warm.median), rate_of(record), ceiling_of(record),
                 rank_of(record)};
    }));
  }
  return table;
}

Table phases_table(const Group& group) {
  Table table{"The GPU's phases, each timed alone",
              "llrrrrrl",
              {{"", "memory", "start-up", "allocation", "upload", "compute", "download", ""}}};
  for (const Record& record : group.records) {
    if (record.scope < Scope::pinned || !record.has_time()) continue;
    const auto& [start_up, allocation, upload, compute, download] = record.phases;
    table.rows.push_back({record.variant, record.scope == Scope::pinned ? "pinned" : "ordinary",
                          start_up > 0 ? format_seconds(start_up) : "paid",
                          time_or_nothing(allocation), time_or_nothing(upload),
                          time_or_nothing(compute), time_or_nothing(download),
                          record.predicted ? "predicted" : ""});
  }
  return table;
}

Table launches_table(const Group& group) {
  constexpr size_t most_rows = 12;
  std::vector<const Record*> timed;
  std::map<std::string, std::vector<const Record*>> by_fault;
  for (const Record& record : group.records) {
    // Faults of one kind differ only after their first colon.
    (record.has_time() ? timed : by_fault[record.fault.substr(0, record.fault.find(':'))])
        .push_back(&record);
  }
  Table table{group.title,
              "lrrrrrrl",
              {{"block", "median", "95%", "warm", "rate", "of ceiling", "occupancy", ""}}};
  if (timed.size() > 6)
    std::ranges::stable_sort(timed, {},
                             [](const Record* record) { return record->seconds.median; });
  size_t hidden = 0;
  for (const Record* record : timed) {
    if (table.rows.size() > most_rows &&
        (record->rank == Rank::slower || record->rank == Rank::unverified) &&
        record != timed.back()) {
      ++hidden;
      continue;
    }
    table.rows.push_back(row_of({describe(record->launch.value())}, *record, [&] {
      return Row{time_or_nothing(record->warm.median), rate_of(*record), ceiling_of(*record),
                 percent(record->launch->occupancy), rank_of(*record)};
    }));
  }
  if (hidden > 0)
    table.rows.insert(table.rows.end() - 1,
                      {"...", fmt::format("{} more, which --json and --csv list", hidden)});
  for (const auto& [kind, records] : by_fault) {
    std::string others;
    for (size_t i = 1; i < records.size() && i <= most_rows; ++i)
      others += (i == 1 ? ". Likewise " : "; ") + describe(records[i]->launch.value());
    if (records.size() > most_rows + 1)
      others += fmt::format("; and {} more", records.size() - most_rows - 1);
    table.rows.push_back({describe(records[0]->launch.value()), fault_of(*records[0]) + others});
  }
  return table;
}

Table streams_table(const Group& group) {
  Table table{group.title,
              "lllrrrrrl",
              {{"streams", "memory", "wait", "median", "95%", "rate", "of ceiling", "CPU", ""}}};
  for (const Record& record : group.records) {
    const std::string name = record.streams == 0
                                 ? record.variant
                                 : fmt::format("{}, {}", record.streams, record.variant);
    const char* memory = record.scope == Scope::pinned
                             ? "pinned"
                             : (is_on_gpu(record.scope) ? "ordinary" : "CPU only");
    table.rows.push_back(row_of({name, memory, record.wait}, record, [&] {
      return Row{rate_of(record), ceiling_of(record),
                 record.streams == 0 ? "" : percent(record.cpu_share), rank_of(record)};
    }));
  }
  return table;
}

Table shares_table(const Group& group) {
  constexpr size_t longest_name = 64;
  Table table{group.title, "lrrrr", {{"", "time", "share", "count", ""}}};
  for (const Record& record : group.records) {
    table.rows.push_back(
        {record.op.size() > longest_name ? record.op.substr(0, longest_name) + "..." : record.op,
         format_seconds(record.seconds.median), percent(record.share),
         record.count > 0 ? format_count(record.count) : "",
         record.bytes > 0 ? format_bytes(static_cast<int64_t>(record.bytes)) : ""});
  }
  return table;
}

Table table_of(const Group& group) {
  if (group.kind == Group::Kind::launches) return launches_table(group);
  if (group.kind == Group::Kind::shares) return shares_table(group);
  return group.kind == Group::Kind::streams ? streams_table(group) : variants_table(group);
}

}  // namespace

std::string heading_of(const Section& section) {
  return section.experiment == 0
             ? section.title
             : fmt::format("Experiment {}. {}", section.experiment, section.title);
}

std::vector<Table> tables_of(const Section& section) {
  std::vector<Table> tables = {{"Assumed", "ll", {{}}}};
  for (const auto& [name, meaning] : section.assumptions) tables[0].rows.push_back({name, meaning});
  for (const Group& group : section.groups) {
    if (group.kind == Group::Kind::sweep) continue;
    Table& table = tables.emplace_back(table_of(group));
    if (table.title == section.title) table.title.clear();
    if (group.kind == Group::Kind::variants) tables.push_back(phases_table(group));
  }
  const auto mark = [](bool predicted) { return predicted ? " (predicted)" : ""; };
  Table speed_ups{"Speed-ups", "rl", {{}}};
  for (const auto& [ratio, includes, predicted, is_too_close] : section.speed_ups)
    speed_ups.rows.push_back(
        {measure::format_ratio(ratio),
         includes + (is_too_close ? ": too close to call" : "") + mark(predicted)});
  Table break_evens{"The size from which the GPU wins", "ll", {{}}};
  for (const BreakEven& each : section.break_evens)
    break_evens.rows.push_back({describe(each.scope), each.text + mark(each.predicted)});
  Table savings{"The most that each change alone could save", "rl", {{}}};
  for (const auto& [seconds, change] : section.savings)
    savings.rows.push_back({format_seconds(seconds), change});
  tables.insert(tables.end(), {speed_ups, break_evens, savings});
  if (!section.launch_line.empty())
    tables.push_back({"The launch", "r", {{}, {section.launch_line}}});
  std::erase_if(tables, [](const Table& table) { return table.rows.size() == 1; });
  return tables;
}

std::vector<std::string> preamble_of(const Report& report) {
  if (report.is_listing) return {};
  const CpuInfo& cpu = report.machine.cpu;
  std::vector<std::string> lines = {
      fmt::format("CPU: {}, {}.", cpu.name, count_of(cpu.threads, "thread"))};
  if (!report.predicted_gpu.empty()) {
    lines.push_back(
        fmt::format("GPU: {}, predicted from a profile and not measured.", report.predicted_gpu));
  } else if (report.no_gpu_reason.empty()) {
    lines[0] += fmt::format(" GPU: {}.", report.machine.gpus.at(report.gpu).name);
  } else {
    lines.push_back(fmt::format("No GPU side: {}. `breakeven compare --profile h100` predicts one.",
                                report.no_gpu_reason));
  }
  return lines;
}

}  // namespace breakeven::report
