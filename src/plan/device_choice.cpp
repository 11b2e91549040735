#include "plan/device_choice.hpp"

namespace breakeven {

GpuProfile fast_gpu_profile(const Rates& cpu) {
  const GpuInfo h100{.capability_major = 9,
                     .multiprocessors = 132,
                     .peak_bytes_per_second = 3.35e12,
                     .clock_hertz = 1.98e9,
                     .float32_to_float64_ratio = 2};
  return {estimate_rates(h100), estimate_link(h100, cpu)};
}

}  // namespace breakeven
