#include "report/json.hpp"

#include <nlohmann/json.hpp>

namespace breakeven::report {
namespace {

using Json = nlohmann::ordered_json;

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
          {"scratch_bytes", explanation.scratch_bytes}};
}

Json tree(const measure::Estimate& seconds) {
  return {{"median", seconds.median},
          {"low", seconds.low},
          {"high", seconds.high},
          {"samples", seconds.samples}};
}

Json tree(const measure::Record& record) {
  Json result = {{"op", record.op},
                 {"dtype", name_of(record.dtype)},
                 {"shape", std::vector(record.shape.begin(), record.shape.end())},
                 {"variant", record.variant},
                 {"device", record.on_gpu ? "gpu" : "cpu"},
                 {"verified", record.verified},
                 {"predicted", record.predicted},
                 {"seconds", tree(record.seconds)}};
  if (!record.fault.empty()) result["fault"] = record.fault;
  if (const auto& phases = record.phases) {
    result["phases"] = {{"start_up", phases->start_up},
                        {"upload", phases->upload.median},
                        {"compute", phases->compute.median},
                        {"download", phases->download.median}};
  }
  return result;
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

std::string to_json(const measure::Comparison& comparison, const Explanation* explanation) {
  Json fields = {{"machine", tree(comparison.machine)}, {"results", Json::array()}};
  for (const measure::Record& record : comparison.results)
    fields["results"].push_back(tree(record));
  if (explanation != nullptr) fields["explanation"] = tree(*explanation);
  return document(fields);
}

}  // namespace breakeven::report
