#include "cuda/requirements.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include "cuda/gpu.hpp"

#include "core/settings.hpp"

namespace breakeven::cuda {

std::string driver_problem(int cuda_version) {
  if (cuda_version == 0) {
    return "no NVIDIA driver is installed (libcuda.so.1 was not found); a GPU needs driver 580 or "
           "newer";
  }
  if (cuda_version >= 13000) return "";
  return fmt::format(
      "the NVIDIA driver supports only CUDA {}.{}, and breakeven needs 13.0: install driver 580 or "
      "newer",
      cuda_version / 1000, cuda_version % 1000 / 10);
}

std::string card_problem(const std::string& name, int major, int minor) {
  if (major * 10 + minor >= 75) return "";
  return fmt::format(
      "{} has compute capability {}.{}, and breakeven needs 7.5: use a card from Turing (RTX 20, "
      "T4) onwards, or the CPU",
      name, major, minor);
}

std::optional<int> cuda_cores_per_multiprocessor(int major, int minor) {
  switch (major * 10 + minor) {
    case 60:
    case 70:
    case 72:
    case 75:
    case 80: return 64;
    case 50:
    case 52:
    case 61:
    case 86:
    case 87:
    case 89:
    case 90:
    case 100:
    case 103:
    case 110:
    case 120:
    case 121: return 128;
    default: return std::nullopt;
  }
}

void* open_toolkit_library(const char* name, const char* file) {
  const char* setting = std::getenv("CUDA_HOME");
  const std::filesystem::path toolkit = setting != nullptr ? setting : "/usr/local/cuda";
  for (const std::filesystem::path& folder :
       {std::filesystem::path(), install_folder().parent_path() / "nvidia/cu13/lib",
        toolkit / "lib64", toolkit / "extras/CUPTI/lib64"}) {
    if (void* library = dlopen((folder / file).c_str(), RTLD_LAZY | RTLD_LOCAL)) return library;
  }
  throw DeviceError(fmt::format(
      "{} cannot be loaded ({}): install breakeven[cuda], put {} on LD_LIBRARY_PATH, or point "
      "CUDA_HOME at a CUDA 13 toolkit",
      name, dlerror(), file));
}

const GpuInfo& Inventory::usable(int index) const {
  if (gpus.empty()) throw DeviceError("no GPU: " + no_gpu_reason);
  if (index >= std::ssize(gpus))
    throw DeviceError(
        fmt::format("there is no gpu:{}; the last one here is gpu:{}", index, gpus.size() - 1));
  if (!gpus[index].problem.empty()) throw DeviceError(gpus[index].problem);
  return gpus[index];
}

std::optional<int> Inventory::first_usable() const {
  const auto found = std::ranges::find_if(gpus, &std::string::empty, &GpuInfo::problem);
  return found == gpus.end() ? std::nullopt : std::optional(found->index);
}

}  // namespace breakeven::cuda
