#pragma once

#include <memory>

#include "core/portable.hpp"

namespace breakeven {

/// Memory on the host or a GPU, which knows how to free itself.
using Buffer = std::shared_ptr<void>;

/// Throws MemoryError where that much more would not fit.
void check_host_memory(int64_t bytes);

/// Uninitialised and aligned to a cache line. Throws MemoryError.
Buffer allocate_host(int64_t bytes);

/// The same from a bounded cache, because the first touch of a page costs more than its use.
Buffer allocate_host_scratch(int64_t bytes);

void release_host_scratch();

int64_t total_host_memory();

/// What can still be used without swapping or passing the container's limit.
int64_t available_host_memory();

}  // namespace breakeven
