// The driver's own functions, without linking to it.
#pragma once

#include <cuda.h>

#include "cuda/handles.hpp"

namespace breakeven::cuda {

template <class Function>
Function* driver_function(const char* name) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, 13000, cudaEnableDefault),
        "looking into the driver");
  return reinterpret_cast<Function*>(address);
}

#define BE_DRIVER(name) driver_function<decltype(name)>(#name)

}  // namespace breakeven::cuda
