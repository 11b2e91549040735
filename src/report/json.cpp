#include "report/json.hpp"

#include <nlohmann/json.hpp>

namespace breakeven::report {
namespace {

using Json = nlohmann::ordered_json;
using breakeven::name_of;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json tree(const GpuInfo& gpu) {
  return {{"index", gpu.index},
          {"name", gpu.name},
          {"compute_capability",
           std::to_string(gpu.capability_major) + "." + std::to_string(gpu.capability_minor)},
          {"multiprocessors", gpu.multiprocessors},
          {"cuda_cores", or_null(gpu.cuda_cores)},
          {"memory_bytes", gpu.memory_bytes},
          {"peak_bytes_per_second", gpu.peak_bytes_per_second},
          {"max_threads_per_block", gpu.max_threads_per_block},
          {"max_block", gpu.max_block},
          {"max_grid", gpu.max_grid},
          {"max_shared_bytes_per_block", gpu.max_shared_bytes_per_block},
          {"problem", or_null(gpu.problem)}};
}

Json tree(const Machine& machine) {
  const CpuInfo& cpu = machine.cpu;
  Json gpus = Json::array();
  for (const GpuInfo& gpu : machine.gpus) gpus.push_back(tree(gpu));
  return {{"cpu",
           {{"name", cpu.name},
            {"cores", cpu.cores},
            {"threads", cpu.threads},
            {"vector_instructions", cpu.vector_instructions},
            {"matrix_instructions", cpu.matrix_instructions},
            {"memory_bytes", cpu.memory_bytes}}},
          {"gpus", gpus},
          {"no_gpu_reason", or_null(machine.no_gpu_reason)}};
}

Json tree(const Explanation& explanation) {
  return {{"device", name_of(explanation.device)},
          {"device_reason", explanation.device_reason},
          {"cpu_seconds", or_null(explanation.cpu_seconds)},
          {"gpu_seconds", or_null(explanation.gpu_seconds)},
          {"rates", explanation.rates},
          {"scheme", explanation.scheme},
          {"scheme_reason", explanation.scheme_reason},
          {"int8_products", explanation.int8_products},
          {"tiles", explanation.tiles},
          {"scratch_bytes", explanation.scratch_bytes},
          {"kernels", explanation.kernels}};
}

template <class Number>
Json unless_zero(Number value) {
  return value != 0 ? Json(value) : Json();
}

const char* name_of(Scope scope) {
  constexpr std::array names = {"one_core", "all_cores", "launch",  "kernel",
                                "resident", "pinned",    "ordinary"};
  return names[static_cast<int>(scope)];
}

Json tree(const Estimate& seconds) {
  return {{"median", unless_zero(seconds.median)}, {"low", unless_zero(seconds.low)},
          {"high", unless_zero(seconds.high)},     {"samples", seconds.samples},
          {"disturbed", seconds.disturbed},        {"throttled", seconds.throttled}};
}

Json tree(const Launch& launch) {
  Json parameters = Json::object();
  for (const auto& [name, value] : launch.parameters) parameters[name] = value;
  return {{"block", launch.block},
          {"grid", launch.grid},
          {"per_thread", unless_zero(launch.per_thread)},
          {"parameters", parameters},
          {"registers", launch.registers},
          {"shared_bytes", launch.shared_bytes},
          {"occupancy", launch.occupancy}};
}

Json tree(const Record& record, bool is_ranked) {
  Json result = {{"op", record.op},
                 {"dtype", name_of(record.dtype)},
                 {"shape", std::vector(record.shape.begin(), record.shape.end())},
                 {"variant", record.variant},
                 {"device", is_on_gpu(record.scope) ? "gpu" : "cpu"},
                 {"includes", name_of(record.scope)},
                 {"verified", record.verified},
                 {"predicted", record.predicted},
                 {"seconds", tree(record.seconds)},
                 {"bytes", record.bytes},
                 {"operations", unless_zero(record.operations)}};
  if (record.warm.samples > 0) result["warm_seconds"] = tree(record.warm);
  if (!record.fault.empty()) result["fault"] = record.fault;
  if (!record.ceiling.empty())
    result["ceiling"] = {{"name", record.ceiling}, {"share", record.ceiling_share}};
  if (is_on_gpu(record.scope)) {
    const auto& [start_up, allocation, upload, compute, download] = record.phases;
    result["phases"] = {{"start_up", start_up},
                        {"allocation", allocation},
                        {"upload", upload},
                        {"compute", compute},
                        {"download", download}};
  }
  if (record.size > 0) result["size"] = record.size;
  if (record.share > 0)
    result.update({{"share", record.share}, {"count", unless_zero(record.count)}});
  if (record.launch) result["launch"] = tree(*record.launch);
  if (record.streams > 0)
    result.update(
        {{"streams", record.streams}, {"wait", record.wait}, {"cpu_share", record.cpu_share}});
  if (record.launch || record.streams > 0 || is_ranked)
    result["rank"] =
        std::array{"slower", "tied", "best", "unverified"}[static_cast<int>(record.rank)];
  return result;
}

Json tree(const Section& section) {
  Json fields = {{"experiment", unless_zero(section.experiment)},
                 {"title", section.title},
                 {"verdict", section.verdict},
                 {"failed", section.has_failed},
                 {"busy", section.is_busy},
                 {"notes", section.notes},
                 {"speed_ups", Json::array()},
                 {"size_unit", or_null(section.size_unit)},
                 {"break_even", Json::array()},
                 {"repaying_operations", unless_zero(section.repaying_operations)},
                 {"timeline", Json::array()}};
  for (const auto& [name, meaning] : section.assumptions) fields["assumed"][name] = meaning;
  if (!section.launch_line.empty()) fields["launch_line"] = section.launch_line;
  for (const auto& [ratio, includes, predicted, is_too_close] : section.speed_ups) {
    fields["speed_ups"].push_back({{"ratio", ratio},
                                   {"includes", includes},
                                   {"predicted", predicted},
                                   {"too_close", is_too_close}});
  }
  for (const auto& [scope, low, high, text, predicted] : section.break_evens) {
    fields["break_even"].push_back({{"from", name_of(scope)},
                                    {"low", unless_zero(low)},
                                    {"high", unless_zero(high)},
                                    {"text", text},
                                    {"predicted", predicted}});
  }
  for (const auto& [seconds, change] : section.savings)
    fields["savings"].push_back({{"seconds", seconds}, {"change", change}});
  for (const auto& [streams, stream, phase, start, end] : section.timeline) {
    fields["timeline"].push_back({{"streams", streams},
                                  {"stream", stream},
                                  {"phase", phase},
                                  {"start", start},
                                  {"end", end}});
  }
  return fields;
}

std::string document(const Json& fields) {
  Json whole = {{"schema", json_schema}};
  whole.update(fields);
  return whole.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace

std::string to_json(const Machine& machine) { return document({{"machine", tree(machine)}}); }

std::string to_json(const Explanation& explanation) {
  return document({{"explanation", tree(explanation)}});
}

std::string to_json(const Report& report, const Explanation* explanation) {
  Json fields = {{"machine", report.is_listing ? Json() : tree(report.machine)},
                 {"results", Json::array()},
                 {"sections", Json::array()},
                 {"no_gpu_reason", or_null(report.no_gpu_reason)},
                 {"predicted_gpu", or_null(report.predicted_gpu)}};
  for (const Section& section : report.sections) {
    for (const Group& group : section.groups) {
      for (const Record& record : group.records) {
        Json result = tree(record, group.kind == Group::Kind::versions);
        result.update({{"section", fields["sections"].size()}, {"table", group.title}});
        fields["results"].push_back(result);
      }
    }
    fields["sections"].push_back(tree(section));
  }
  if (explanation != nullptr) fields["explanation"] = tree(*explanation);
  return document(fields);
}

}  // namespace breakeven::report
