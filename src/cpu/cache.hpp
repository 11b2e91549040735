#pragma once

#include "core/portable.hpp"

namespace breakeven::cpu {

/// The size of the last level.
int64_t cache_bytes();

/// Puts memory out of every core's cache.
void evict(void* data, int64_t bytes, bool on_this_thread = false);

}  // namespace breakeven::cpu
