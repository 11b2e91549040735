// What the layers below see of the GPU. No CUDA header is needed to include it.
#pragma once

#include <breakeven/devices.hpp>
#include <memory>
#include <span>

#include "backend/backend.hpp"

namespace breakeven::cuda {

struct Inventory {
  std::vector<GpuInfo> gpus;
  std::string no_gpu_reason;  ///< empty when some GPU is usable

  /// Throws a DeviceError that says why, unless this GPU exists and can be used.
  const GpuInfo& usable(int index) const;
  std::optional<int> first_usable() const;
};

/// The first call loads the driver, which takes a few hundred milliseconds.
const Inventory& inventory();

inline const GpuInfo& usable_gpu(int index) { return inventory().usable(index); }

/// Whether this process, through breakeven or another library, has paid CUDA's start-up.
bool is_started();

/// Waits for the work queued on `caller_stream`.
std::unique_ptr<GpuBackend> open(int index, void* caller_stream = nullptr);

/// The cap from BREAKEVEN_GPU_MEMORY, or the GPU's whole memory.
int64_t memory_cap(int index);

/// Whether unmapped pages can be put around a buffer. On some virtual GPUs they cannot.
bool can_guard_memory(int index);

/// For a user's array: it outlives any back end and counts towards no cap.
Buffer allocate_array(int index, int64_t bytes);

/// Page-locked host memory, which the GPU reads and writes at the link's full speed.
Buffer allocate_pinned(int64_t bytes);
bool is_pinned(const ConstView& view);

void release_memory();

}  // namespace breakeven::cuda
