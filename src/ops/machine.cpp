#include "ops/machine.hpp"

#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cuda/gpu.hpp"

namespace breakeven {

Rates cpu_rates() {
  thread_local Rates rates{.units = 0};
  if (rates.units != thread_count()) rates = estimate_rates(cpu::quick_info());
  return rates;
}

GpuProfile gpu_profile(int index) {
  const GpuInfo& gpu = cuda::usable_gpu(index);
  return {estimate_rates(gpu), estimate_link(gpu, cpu_rates())};
}

GpuProfile presumed_gpu_profile() { return fast_gpu_profile(cpu_rates()); }

std::optional<int> first_usable_gpu() {
  for (const GpuInfo& gpu : cuda::inventory().gpus) {
    if (gpu.problem.empty()) return gpu.index;
  }
  return std::nullopt;
}

Machine devices() {
  const cuda::Inventory& inventory = cuda::inventory();
  return {cpu::info(), inventory.gpus, inventory.no_gpu_reason};
}

void release_memory() {
  release_host_scratch();
  cuda::release_memory();
}

std::string version() { return BREAKEVEN_VERSION; }

}  // namespace breakeven
