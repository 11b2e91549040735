// The devices that operations and measurements run on, and how fast they are.
#pragma once

#include <filesystem>

#include "cuda/gpu.hpp"
#include "cuda/instruments.hpp"
#include "plan/device_choice.hpp"

namespace breakeven {

/// This machine's. Nothing above the back ends reaches a device in any other way, so a subclass
/// can stand for another machine. cuda/gpu.hpp describes what has the same name there.
class Hardware {
 public:
  Hardware() = default;
  Hardware(const Hardware&) = delete;
  Hardware& operator=(const Hardware&) = delete;
  virtual ~Hardware() = default;

  virtual const cuda::Inventory& gpus() { return cuda::inventory(); }
  virtual bool is_started() { return cuda::is_started(); }

  /// A GPU's is held until it is dropped, and waits for the work queued on `stream`.
  virtual std::unique_ptr<Backend> open(Location device, void* stream);
  std::unique_ptr<GpuBackend> open_gpu(int index, void* stream = nullptr);
  virtual std::unique_ptr<cuda::Instruments> open_instruments(int index) {
    return cuda::open_instruments(index);
  }

  virtual Buffer allocate_array(int index, int64_t bytes) {
    return cuda::allocate_array(index, bytes);
  }
  virtual Buffer allocate_pinned(int64_t bytes) { return cuda::allocate_pinned(bytes); }
  virtual bool is_pinned(const ConstView& view) { return cuda::is_pinned(view); }

  /// From the stored profile, or else estimated. Asking about a GPU starts CUDA.
  virtual Rates rates(Location device);
  GpuProfile gpu_profile(int index);
  /// The best guess that does not start CUDA.
  GpuProfile presumed_gpu_profile();
  /// In words, for an explanation that weighs the CPU and perhaps this GPU.
  std::string source_of_rates(std::optional<int> gpu);

  /// The most that a product takes beside its arrays.
  virtual int64_t scratch_limit(Location device);
};

Hardware& hardware();

/// Makes every later call use this, or for null the machine again. No call may be running.
void use_hardware(Hardware* other);

/// Where `breakeven calibrate` stores its profile. A process reads it once.
std::filesystem::path profile_path();

}  // namespace breakeven
