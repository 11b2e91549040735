// Errors and ownership for the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>
#include <optional>
#include <type_traits>

struct CUctx_st;

namespace breakeven::cuda {

/// Throws MemoryError or DeviceError. `doing` completes "while ...".
void check(cudaError_t status, const char* doing);

int attribute(cudaDeviceAttr which, int index);

template <auto Destroy>
struct Destroyer {
  template <class Pointer>
  void operator()(Pointer handle) const {
    Destroy(handle);
  }
};

template <class Pointer, auto Destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<Destroy>>;

using Stream = Handle<cudaStream_t, cudaStreamDestroy>;
using Event = Handle<cudaEvent_t, cudaEventDestroy>;
using MemoryPool = Handle<cudaMemPool_t, cudaMemPoolDestroy>;
using PinnedMemory = Handle<void*, cudaFreeHost>;
using DeviceMemory = Handle<void*, cudaFree>;

Stream make_stream();
Event make_event(unsigned flags = cudaEventDisableTiming);
PinnedMemory make_pinned(size_t bytes);
DeviceMemory make_device_memory(size_t bytes);

/// That of this thread's context, if it has one. Asking starts none.
std::optional<int> current_gpu();

/// Makes a GPU this thread's current one, and restores the caller's context: its own, another
/// GPU's, or none. Outside of one, a call to the runtime would start GPU 0.
class DeviceGuard {
 public:
  explicit DeviceGuard(int index);
  ~DeviceGuard();
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  CUctx_st* previous_;
  void (*restore_)(CUctx_st*) = nullptr;
  bool is_switched_ = false;
};

}  // namespace breakeven::cuda
