// The functions of the driver and of CUPTI, without linking to either.
#pragma once

#include <cupti.h>
#include <dlfcn.h>

namespace breakeven::observing {

inline void* driver_library = nullptr;
inline void* cupti_library = nullptr;

// Two steps, because cuda.h renames a function to its current version.
#define BE_QUOTED(name) #name
#define BE_FROM(library, name)                                                                    \
  [] {                                                                                            \
    static const auto found = reinterpret_cast<decltype(name)*>(dlsym(library, BE_QUOTED(name))); \
    return found;                                                                                 \
  }()
#define BE_CUDA(name) BE_FROM(driver_library, name)
#define BE_CUPTI(name) BE_FROM(cupti_library, name)

}  // namespace breakeven::observing
