// The inner loop of add, in Highway.
#pragma once

#include <breakeven/dtype.hpp>
#include "core/portable.hpp"

namespace breakeven::cpu {

/// Neighbouring elements of one type. `out` may be `a`.
struct DenseAdd {
  DType dtype;
  const void* a;
  const void* b;
  void* out;
  int64_t count;
  bool checked;
  bool is_b_constant = false;  ///< b is then one element, of b_dtype
  DType b_dtype = dtype;
  bool is_cold = false;  ///< part of a job too large for the cache
};

/// Returns the place of the first sum that overflowed, or -1.
int64_t add_dense(const DenseAdd& run);

}  // namespace breakeven::cpu
