#pragma once

#include "core/matrix.hpp"
#include "core/portable.hpp"

namespace breakeven {

/// Copies and casts between host matrices of one shape, on this thread.
void copy_block(const ConstMatrix& from, const Matrix& to);

/// Copies and casts `count` elements, each side with its own step.
void copy_run(const void* from, DType from_type, int64_t from_step, void* to, DType to_type,
              int64_t to_step, int64_t count);

/// The hardware's prefetcher stops at each page. Asking this far ahead nearly doubles what one
/// core of a server reads from memory.
constexpr int64_t prefetch_bytes = 8 * kibibyte;

BE_PORTABLE void prefetch_ahead(const void* address) {
  __builtin_prefetch(static_cast<const char*>(address) + prefetch_bytes, 0, 2);
}

/// memcpy for a source that is not in the cache.
void copy_cold(const void* from, void* to, int64_t bytes, bool bypasses_cache);

/// Copies and casts between host arrays of one shape, on all threads.
void host_copy(const ConstView& from, const View& to);

}  // namespace breakeven
