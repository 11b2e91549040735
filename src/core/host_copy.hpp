#pragma once

#include "core/shape.hpp"

namespace breakeven {

/// Copies and casts `count` elements, each side with its own step.
void copy_run(const void* from, DType from_type, int64_t from_step, void* to, DType to_type,
              int64_t to_step, int64_t count);

/// Copies and casts between host arrays of one shape, on all threads.
void host_copy(const ConstView& from, const View& to);

}  // namespace breakeven
