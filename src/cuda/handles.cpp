#include "cuda/handles.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>

#include "cuda/driver.hpp"

namespace breakeven::cuda {

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next call does not inherit it
  if (status == cudaErrorMemoryAllocation) {
    throw MemoryError(fmt::format("CUDA ran out of memory while {}", doing));
  }
  const char* remedy = status == cudaErrorNoKernelImageForDevice
                           ? "; rebuild on this machine, or with the release preset"
                           : "";
  throw DeviceError(
      fmt::format("CUDA failed while {}: {}{}", doing, cudaGetErrorString(status), remedy));
}

int attribute(cudaDeviceAttr which, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, index), "reading a GPU's properties");
  return value;
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "creating an event");
  return Event(event);
}

PinnedMemory make_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable | cudaHostAllocMapped),
        "pinning host memory");
  return PinnedMemory(memory);
}

DeviceMemory make_device_memory(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating an array on the GPU");
  return DeviceMemory(memory);
}

std::optional<int> current_gpu() {
  static const auto get_device = driver_function<decltype(cuCtxGetDevice_v2)>("cuCtxGetDevice");
  CUdevice device = 0;
  return get_device(&device, nullptr) == CUDA_SUCCESS ? std::optional(device) : std::nullopt;
}

namespace {

CUcontext current_context() {
  static const auto get_current = BE_DRIVER(cuCtxGetCurrent);
  CUcontext context = nullptr;
  get_current(&context);
  return context;
}

}  // namespace

DeviceGuard::DeviceGuard(int index) : previous_(current_context()) {
  static const auto set_current = BE_DRIVER(cuCtxSetCurrent);
  restore_ = [](CUcontext context) { set_current(context); };
  check(cudaSetDevice(index), "starting the GPU");
  is_switched_ = current_context() != previous_;
}

DeviceGuard::~DeviceGuard() {
  if (is_switched_) restore_(previous_);
}

}  // namespace breakeven::cuda
