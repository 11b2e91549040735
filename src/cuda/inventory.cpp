#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>

#include "cuda/gpu.hpp"
#include "cuda/handles.hpp"
#include "cuda/requirements.hpp"

namespace breakeven::cuda {
namespace {

std::atomic<bool> driver_started = false;
std::atomic<bool> forked_after_start = false;

[[maybe_unused]] const int fork_watch =
    pthread_atfork(nullptr, nullptr, [] { forked_after_start = driver_started.load(); });

GpuInfo describe(int index) {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, index), "reading a GPU's properties");
  GpuInfo info{
      .index = index,
      .name = card.name,
      .capability_major = card.major,
      .capability_minor = card.minor,
      .multiprocessors = card.multiProcessorCount,
      .memory_bytes = static_cast<int64_t>(card.totalGlobalMem),
      // The clocks are in kHz, and memory transfers twice in each cycle.
      .peak_bytes_per_second =
          2e3 * attribute(cudaDevAttrMemoryClockRate, index) * card.memoryBusWidth / 8,
      .clock_hertz = 1e3 * attribute(cudaDevAttrClockRate, index),
      .float32_to_float64_ratio = attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, index),
      .max_threads_per_block = card.maxThreadsPerBlock,
      .max_block = std::to_array(card.maxThreadsDim),
      .max_grid = std::to_array(card.maxGridSize),
      .max_shared_bytes_per_block = static_cast<int64_t>(card.sharedMemPerBlockOptin),
      .problem = card_problem(card.name, card.major, card.minor)};
  if (const auto cores = cuda_cores_per_multiprocessor(card.major, card.minor)) {
    info.cuda_cores = *cores * info.multiprocessors;
  }
  return info;
}

std::string no_device_reason() {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible == nullptr) return "the NVIDIA driver finds no GPU";
  return fmt::format("the NVIDIA driver finds no GPU with CUDA_VISIBLE_DEVICES='{}'", visible);
}

Inventory take_inventory() {
  int version = 0;
  cudaDriverGetVersion(&version);
  if (std::string problem = driver_problem(version); !problem.empty()) return {{}, problem};

  driver_started = true;
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice) return {{}, no_device_reason()};
  Inventory found;
  try {
    check(status, "starting the driver");
    for (int index = 0; index < count; ++index) found.gpus.push_back(describe(index));
  } catch (const Error& error) {
    return {{}, error.what()};
  }
  found.no_gpu_reason = no_device_reason();
  for (const GpuInfo& gpu : found.gpus) {
    found.no_gpu_reason = gpu.problem;
    if (gpu.problem.empty()) break;
  }
  return found;
}

}  // namespace

const Inventory& inventory() {
  if (forked_after_start) {
    static const Inventory none{
        {}, "CUDA does not work in a process forked after it started; use the 'spawn' method"};
    return none;
  }
  static const Inventory found = take_inventory();
  return found;
}

bool is_started() {
  if (driver_started) return true;
  // Asking the runtime would start it. The driver, if someone has loaded it, answers for free.
  // Failing to find it means a search of the disk, so that is repeated only after other loads.
  static std::atomic<unsigned long long> loads_without_it = 0;
  unsigned long long loads = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* count) {
        *static_cast<unsigned long long*>(count) = info->dlpi_adds;
        return 1;
      },
      &loads);
  if (loads == loads_without_it) return false;
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) {
    loads_without_it = loads;
    return false;
  }
  using GetState = int (*)(int device, unsigned* flags, int* active);
  const auto get_state = reinterpret_cast<GetState>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int active = 0;
  const bool started = get_state != nullptr && get_state(0, &flags, &active) == 0 && active != 0;
  dlclose(driver);
  return started;
}

}  // namespace breakeven::cuda
