// This machine's rates, for the planner.
#pragma once

#include <filesystem>
#include "plan/device_choice.hpp"

namespace breakeven {

/// Where `breakeven calibrate` stores its profile. A process reads it once.
std::filesystem::path profile_path();

Rates cpu_rates();

/// Starts CUDA. Throws DeviceError where the GPU cannot be used.
GpuProfile gpu_profile(int index);

/// The best guess that does not start CUDA.
GpuProfile presumed_gpu_profile();

/// In words, for an explanation that weighs the CPU and perhaps this GPU.
std::string source_of_rates(std::optional<int> gpu);

}  // namespace breakeven
