#include "measure/both_sides.hpp"

#include <breakeven/operations.hpp>

#include "cuda/gpu.hpp"
#include "measure/stopwatch.hpp"
#include "measure/verify.hpp"
#include "ops/machine.hpp"

namespace breakeven::measure {
namespace {

/// The CPU's run, the GPU's whole trip and its three phases.
constexpr int measurements = 5;

struct Side {
  Record record;
  Array result;
};

Side run_side(const ConstView& a, const ConstView& b, Options options, Location device,
              const StoppingRule& rule) {
  options.device = device;
  const ResultSpec spec = matmul_result(a, b, options);
  const Array result(spec.shape, spec.dtype);
  poison(result);
  Record record{.op = "matmul",
                .dtype = spec.dtype,
                .shape = {a.shape[0], a.shape[1], b.shape[1]},
                .variant = "breakeven",
                .on_gpu = device.is_gpu()};
  const auto trip = [&] { matmul(a, b, result, options); };
  // The first trip loads cuBLAS and the kernels, which no later one pays for.
  const double first = device.is_gpu() ? seconds_for(trip) : 0;
  record.seconds = time_repeatedly(rule, trip);
  if (device.is_gpu()) record.phases = {.start_up = greater(0.0, first - record.seconds.median)};
  record.fault = verify_product(a, b, result, options.overflow);
  return {record, result};
}

void time_phases(const ConstView& a, const ConstView& b, Options options, Location gpu,
                 const StoppingRule& rule, Side& side) {
  options.device = gpu;
  const Array gpu_a(a.shape, a.dtype, gpu);
  const Array gpu_b(b.shape, b.dtype, gpu);
  const Array gpu_result(side.result.shape(), side.result.dtype(), gpu);
  const Array result(side.result.shape(), side.result.dtype());
  poison(gpu_result);
  Phases& phases = side.record.phases.value();
  phases.upload = time_repeatedly(rule, [&] {
    copy(a, gpu_a);
    copy(b, gpu_b);
  });
  phases.compute = time_repeatedly(rule, [&] { matmul(gpu_a, gpu_b, gpu_result, options); });
  phases.download = time_repeatedly(rule, [&] { copy(gpu_result, result); });
  if (side.record.fault.empty()) side.record.fault = verify_product(a, b, result, options.overflow);
}

}  // namespace

Comparison compare_matmul(const ConstView& a, const ConstView& b, const Options& options,
                          double budget_seconds, Array& result) {
  if (a.shape.size() != 2 || b.shape.size() != 2) {
    throw ValueError("matmul: only two matrices can be compared, not vectors or stacks");
  }
  const StoppingRule rule{.budget_seconds = budget_seconds / measurements};
  const bool wants_gpu = options.device && options.device->is_gpu();
  Comparison comparison;
  std::optional<int> gpu;
  const double start_up = seconds_for([&] {
    gpu = wants_gpu ? options.device->gpu : first_usable_gpu();
    if (gpu) cuda::open(*gpu);
  });
  comparison.machine = devices();
  comparison.no_gpu_reason = comparison.machine.no_gpu_reason;

  const Side cpu = run_side(a, b, options, Location::host(), rule);
  comparison.results.push_back(cpu.record);
  result = cpu.result;
  try {
    if (gpu) {
      Side side = run_side(a, b, options, Location::on_gpu(*gpu), rule);
      side.record.phases.value().start_up += start_up;
      time_phases(a, b, options, Location::on_gpu(*gpu), rule, side);
      if (side.record.fault.empty())
        side.record.fault = compare_products(a, b, cpu.result, side.result);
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
