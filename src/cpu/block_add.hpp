// The inner loop of add, in Highway.
#pragma once

#include <breakeven/dtype.hpp>

#include "core/shape.hpp"

namespace breakeven::cpu {

/// Rows of one array, with steps in elements.
template <class Void>
struct Rows {
  Void* data;
  DType dtype;
  int64_t step;
  int64_t row_step;

  Rows from(int64_t row, int64_t col) const {
    return {advance(data, dtype, row * row_step + col * step), dtype, step, row_step};
  }
  bool is_constant() const { return step == 0 && row_step == 0; }
};

/// All three have one type, except that a constant b may have any. `out` may be an operand.
struct BlockAdd {
  Rows<const void> a;
  Rows<const void> b;
  Rows<void> out;
  int64_t rows;
  int64_t cols;
  bool checked;
  bool subtracts;
  bool is_cold = false;  ///< part of a job too large for the cache
};

/// Returns the place of the first sum that overflowed, counting row by row, or -1.
int64_t add_block(const BlockAdd& block);

}  // namespace breakeven::cpu
