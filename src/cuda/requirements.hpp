// What breakeven needs of a driver and a card, and what it knows of architectures.
#pragma once

#include <optional>
#include <string>

namespace breakeven::cuda {

/// Why a driver cannot be used, with the remedy, or "". It takes the CUDA version that the driver
/// supports, as 13000 for 13.0, and 0 for no driver.
std::string driver_problem(int cuda_version);

/// The same for a card.
std::string card_problem(const std::string& name, int major, int minor);

std::optional<int> cuda_cores_per_multiprocessor(int major, int minor);

/// From the loader's path, NVIDIA's wheel or a toolkit. Throws a DeviceError with the remedy.
void* open_toolkit_library(const char* name, const char* file);

}  // namespace breakeven::cuda
