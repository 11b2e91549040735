#include "ops/placement.hpp"

#include <fmt/format.h>

#include <atomic>
#include <breakeven/operations.hpp>
#include <mutex>
#include <vector>

#include "core/stack.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"

namespace breakeven {
namespace {

struct Placement {
  Location device;
  std::string reason;
  std::optional<double> cpu_seconds;
  std::optional<double> gpu_seconds;
  std::optional<int> weighed_gpu;
  double forgone = 0;  ///< what a started GPU would have gained
};

std::mutex account_mutex;
StartUpAccount account;

Traffic traffic_of(std::span<const ConstView> inputs, const ConstView& out, bool may_ask_cuda) {
  Traffic traffic;
  const auto add = [&](const ConstView& view, int64_t& if_pinned) {
    const int64_t bytes = byte_count(view);
    if (view.location.is_gpu() || bytes == 0) return;
    // Asking costs a microsecond, which only a large array can repay.
    const bool is_pinned =
        may_ask_cuda && view.data != nullptr && bytes > mebibyte && hardware().is_pinned(view);
    (is_pinned ? if_pinned : traffic.staged) += bytes;
    ++traffic.copies;
  };
  for (const ConstView& input : inputs) add(input, traffic.pinned_up);
  add(out, traffic.pinned_down);
  return traffic;
}

/// For data in host memory.
Placement compare_sides(const Job& job, std::span<const ConstView> inputs, const ConstView& out,
                        const Options& options) {
  const auto on_gpu = [&](const GpuProfile& gpu, bool is_started) {
    return trip_seconds(gpu.link, traffic_of(inputs, out, is_started),
                        job.predict(gpu.rates) + gpu.rates.wait);
  };
  const double cpu = job.predict(hardware().rates(Location::host()));
  Placement placement{.cpu_seconds = cpu};
  if (is_forked_child()) {
    placement.reason = "a forked process cannot rely on CUDA";
    return placement;
  }

  const GpuProfile presumed = hardware().presumed_gpu_profile();
  // No GPU beats the time that the link alone takes, and saying so needs no call to CUDA.
  const Traffic least = traffic_of(inputs, out, false);
  const double floor =
      trip_seconds(presumed.link, {least.staged / 2, least.staged / 2, 0, least.copies}, 0);
  if (cpu <= floor && options.explanation == nullptr) return placement;

  if (!hardware().is_started() && !(options.device && options.device->is_gpu())) {
    const double gpu = on_gpu(presumed, false);
    const std::scoped_lock lock(account_mutex);
    if (options.device || !account.would_repay(cpu - gpu, presumed.link.start_up)) {
      placement.gpu_seconds = gpu + presumed.link.start_up;
      placement.forgone = cpu - gpu;
      placement.reason = cpu <= gpu
                             ? "a GPU would be slower, with its copies"
                             : fmt::format("a GPU would not repay the {} that CUDA takes to start",
                                           format_seconds(presumed.link.start_up));
      return placement;
    }
  }
  const std::optional<int> index = options.device && options.device->is_gpu()
                                       ? options.device->gpu
                                       : hardware().gpus().first_usable();
  placement.weighed_gpu = index;
  if (!index) {
    placement.reason = hardware().gpus().no_gpu_reason;
    return placement;
  }
  const double gpu = on_gpu(hardware().gpu_profile(*index), true);
  placement.gpu_seconds = gpu;
  if (gpu < cpu) placement.device = Location::on_gpu(*index);
  placement.reason = gpu < cpu ? "the GPU should be faster, even with its copies"
                               : "the GPU would be slower, with its copies";
  return placement;
}

Placement decide(const Job& job, std::span<const ConstView> inputs, const ConstView& out,
                 const Options& options) {
  Placement placement;
  Location data = out.location;
  for (const ConstView& input : inputs) {
    if (input.location.is_gpu()) data = input.location;
  }
  const bool explains = options.explanation != nullptr;
  if (options.device && options.device->is_gpu()) hardware().gpus().usable(options.device->gpu);
  if (data.is_gpu()) {
    placement = {data, "data lie there"};
  } else if (explains || (!options.device && !job.is_tiny())) {
    placement = compare_sides(job, inputs, out, options);
  }
  if (options.device) {
    placement.device = *options.device;
    placement.reason = "as requested";
    placement.forgone = 0;
  }
  if (explains) {
    *options.explanation = {
        placement.device, placement.reason, placement.cpu_seconds, placement.gpu_seconds,
        placement.cpu_seconds ? hardware().source_of_rates(placement.weighed_gpu) : ""};
  }
  return placement;
}

/// What lies on another GPU than `device` goes by way of host memory.
void run_on(Location device, const Job& job, std::span<const ConstView> inputs, const View& out,
            const Options& options) {
  const auto is_foreign = [&](const ConstView& view) {
    return view.location.is_gpu() && view.location != device;
  };
  if (!is_foreign(out) && std::ranges::none_of(inputs, is_foreign))
    return job.run(device, inputs, out);

  std::vector<Array> copies;
  std::vector<ConstView> reachable(inputs.begin(), inputs.end());
  for (ConstView& input : reachable) {
    if (!is_foreign(input)) continue;
    copy_after(options.stream, input, copies.emplace_back(input.shape, input.dtype));
    input = copies.back();
  }
  if (!is_foreign(out)) return job.run(device, reachable, out);
  const Array result(out.shape, out.dtype);
  job.run(device, reachable, result);
  copy_after(options.stream, result, out);
}

void run_where_it_wins(const Job& job, std::span<const ConstView> inputs, const View& out,
                       const Options& options) {
  const Placement placement = decide(job, inputs, out, options);
  if (placement.forgone > 0) {
    const std::scoped_lock lock(account_mutex);
    account.forgo(placement.forgone);
  }
  if (options.device || !placement.device.is_gpu())
    return run_on(placement.device, job, inputs, out, options);
  std::string failure;
  try {
    return run_on(placement.device, job, inputs, out, options);
  } catch (const MemoryError& error) {
    failure = error.what();
  } catch (const DeviceError& error) {
    // Memory is taken before anything is written, but a device can fail half way.
    const auto is_at_risk = [&](const ConstView& input) {
      return input.location.is_gpu() || may_overlap(input, out);
    };
    if (out.location.is_gpu() || std::ranges::any_of(inputs, is_at_risk)) throw;
    failure = error.what();
  }
  if (options.explanation != nullptr)
    *options.explanation = {Location::host(), failure, placement.cpu_seconds};
  run_on(Location::host(), job, inputs, out, options);
  if (static std::atomic<bool> has_warned = false; has_warned.exchange(true)) return;
  const std::string warning = fmt::format(
      "the GPU failed, so the CPU did this job and will do any other that fails there: {}",
      failure);
  options.warn != nullptr ? options.warn(warning) : fmt::print(stderr, "breakeven: {}\n", warning);
}

}  // namespace

Location common_location(std::span<const ConstView> views, const char* operation) {
  Location common;
  for (const ConstView& view : views) {
    if (!view.location.is_gpu()) continue;
    if (common.is_gpu() && common != view.location) {
      throw ValueError(fmt::format("{}: the operands lie on {} and {}; move one of them", operation,
                                   name_of(common), name_of(view.location)));
    }
    common = view.location;
  }
  return common;
}

Explanation explain_placement(const Job& job, std::span<const ConstView> inputs,
                              const ConstView& out, Options options) {
  Explanation explanation;
  options.explanation = &explanation;
  decide(job, inputs, out, options);
  return explanation;
}

void place_and_run(const Job& job, std::span<const ConstView> inputs, const View& out,
                   const Options& options) {
  with_ample_stack([&] { run_where_it_wins(job, inputs, out, options); });
}

}  // namespace breakeven
