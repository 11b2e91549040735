// This machine's rates, for the planner.
#pragma once

#include "plan/device_choice.hpp"

namespace breakeven {

Rates cpu_rates();

/// Starts CUDA. Throws DeviceError where the GPU cannot be used.
GpuProfile gpu_profile(int index);

/// The best guess that does not start CUDA.
GpuProfile presumed_gpu_profile();

/// The first GPU that can be used. Starts CUDA.
std::optional<int> first_usable_gpu();

}  // namespace breakeven
