#pragma once

#include "core/host_memory.hpp"

namespace breakeven::cuda {

/// Memory on this GPU, which must be current, that ends within `alignment` of addresses that
/// nothing is mapped to. So an access past its end is a fault, and costs nothing until then.
Buffer allocate_guarded(int index, int64_t bytes, int alignment);

/// Puts memory behind whole pages of reserved addresses.
Buffer map_pages(int index, uint64_t address, size_t bytes);

}  // namespace breakeven::cuda
