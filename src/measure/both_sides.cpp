#include "measure/both_sides.hpp"

#include "core/shape.hpp"
#include "cuda/gpu.hpp"
#include "measure/reference.hpp"
#include "measure/stopwatch.hpp"
#include "ops/machine.hpp"

namespace breakeven::measure {
namespace {

/// The CPU's run, the GPU's whole trip and its three phases.
constexpr int measurements = 5;

struct Side {
  Record record;
  Array result;
};

Side run_side(Call call, Location device, const StoppingRule& rule, Reference& reference) {
  call.options.device = device;
  const ResultSpec spec = call.result();
  const Array result(spec.shape, spec.dtype);
  poison(result);
  Record record{.op = name_of(call.op),
                .dtype = spec.dtype,
                .shape = call.arrays[0].shape,
                .variant = "breakeven",
                .on_gpu = device.is_gpu()};
  if (call.op == Op::matmul) record.shape.push_back(call.arrays[1].shape[1]);
  const auto trip = [&] { call.run(result); };
  // The first trip loads cuBLAS and the kernels, which no later one pays for.
  const double first = device.is_gpu() ? seconds_for(trip) : 0;
  record.seconds = time_repeatedly(rule, trip);
  if (device.is_gpu()) record.phases = {.start_up = greater(0.0, first - record.seconds.median)};
  record.fault = reference.check(result);
  return {record, result};
}

void time_phases(const Call& call, Location gpu, const StoppingRule& rule, Reference& reference,
                 Side& side) {
  Call resident = call;
  std::vector<Array> arrays;
  for (ConstView& view : resident.arrays) view = arrays.emplace_back(view.shape, view.dtype, gpu);
  resident.options.device = gpu;
  const Array gpu_result(side.result.shape(), side.result.dtype(), gpu);
  const Array result(side.result.shape(), side.result.dtype());
  poison(gpu_result);
  Phases& phases = side.record.phases.value();
  phases.upload = time_repeatedly(rule, [&] {
    for (size_t i = 0; i < arrays.size(); ++i) copy(call.arrays[i], arrays[i]);
  });
  phases.compute = time_repeatedly(rule, [&] { resident.run(gpu_result); });
  phases.download = time_repeatedly(rule, [&] { copy(gpu_result, result); });
  if (side.record.fault.empty()) side.record.fault = reference.check(result);
}

}  // namespace

Comparison compare_sides(const Call& call, double budget_seconds, Array& result) {
  const auto reference = reference_for(call);
  const StoppingRule rule{.budget_seconds = budget_seconds / measurements};
  const Device& named = call.options.device;
  const bool wants_gpu = named && named->is_gpu();
  Comparison comparison;
  std::optional<int> gpu;
  const double start_up = seconds_for([&] {
    gpu = wants_gpu ? named->gpu : first_usable_gpu();
    if (gpu) cuda::open(*gpu);
  });
  comparison.machine = devices();
  comparison.no_gpu_reason = comparison.machine.no_gpu_reason;

  const Side cpu = run_side(call, Location::host(), rule, *reference);
  comparison.results.push_back(cpu.record);
  result = cpu.result;
  try {
    if (gpu) {
      Side side = run_side(call, Location::on_gpu(*gpu), rule, *reference);
      side.record.phases.value().start_up += start_up;
      time_phases(call, Location::on_gpu(*gpu), rule, *reference, side);
      comparison.results.push_back(side.record);
      if (wants_gpu) result = side.result;
    }
  } catch (const MemoryError& error) {
    if (wants_gpu) throw;
    comparison.no_gpu_reason = error.what();
  }
  for (Record& record : comparison.results) record.verified = record.fault.empty();
  return comparison;
}

}  // namespace breakeven::measure
