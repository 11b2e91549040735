// What travels to and from the worker, and into the journal, as JSON. A missing field keeps its
// default.
#pragma once

#include <nlohmann/json.hpp>

#include <breakeven/report.hpp>
#include "tune/plan.hpp"

template <>
struct nlohmann::adl_serializer<breakeven::Dims> {
  static void to_json(json& tree, const breakeven::Dims& dims) {
    tree = std::vector(dims.begin(), dims.end());
  }
  static void from_json(const json& tree, breakeven::Dims& dims) {
    const auto values = tree.get<std::vector<std::int64_t>>();
    dims = {values.data(), values.data() + values.size()};
  }
};

template <>
struct nlohmann::adl_serializer<std::optional<breakeven::Launch>> {
  static void to_json(json& tree, const std::optional<breakeven::Launch>& launch);
  static void from_json(const json& tree, std::optional<breakeven::Launch>& launch);
};

#define BE_AS_JSON NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace breakeven {

BE_AS_JSON(Estimate, median, low, high, samples, disturbed, throttled)
BE_AS_JSON(Phases, start_up, allocation, upload, compute, download)
BE_AS_JSON(Launch, block, grid, parameters, registers, shared_bytes, occupancy)
BE_AS_JSON(Record, op, dtype, shape, size, variant, scope, verified, predicted, seconds, warm,
           is_refused, fault, bytes, ceiling, ceiling_share, phases, launch, is_best_case)
BE_AS_JSON(Group, kind, title, records)
BE_AS_JSON(SpeedUp, ratio, includes, predicted, is_too_close)
BE_AS_JSON(BreakEven, scope, low, high, text, predicted)
BE_AS_JSON(Section, groups, speed_ups, size_unit, break_evens, repaying_operations, notes, verdict)

}  // namespace breakeven

namespace breakeven::tuning {

using Json = nlohmann::json;

/// What one setting gave.
struct Outcome {
  Record record;
  int answer =
      -1;  ///< settings that agree have the same; -1 where none is needed, or none was kept
  int64_t unwritten = 0;    ///< entries of the outputs
  bool is_trivial = false;  ///< they are all zeros or unwritten, so to agree on them proves nothing
};

BE_AS_JSON(Outcome, record, answer, unwritten, is_trivial)
BE_AS_JSON(Argument, name, dtype, value, is_buffer, components, is_read, is_written, fill,
           is_sorted, reduce, data_file, given_count, expected_file, narrowing, members)
BE_AS_JSON(CpuArgument, argument, value, dtype)
BE_AS_JSON(CpuCall, name, library, arguments, result, is_parallel)
BE_AS_JSON(Plan, kernel, arguments, constants, sizes, cpu, loops, tolerance, kernel_timeout,
           cpu_timeout, folder)
BE_AS_JSON(Setting, cubin, ptx, entry, alignment, parameters, block, grid, shared, constants)

inline std::string as_line(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace breakeven::tuning

inline void nlohmann::adl_serializer<std::optional<breakeven::Launch>>::to_json(
    json& tree, const std::optional<breakeven::Launch>& launch) {
  if (launch) tree = *launch;
}

inline void nlohmann::adl_serializer<std::optional<breakeven::Launch>>::from_json(
    const json& tree, std::optional<breakeven::Launch>& launch) {
  if (!tree.is_null()) launch = tree.get<breakeven::Launch>();
}
