// A two-axis view small enough to pass to a kernel.
#pragma once

#include "core/shape.hpp"

namespace breakeven {

template <class Void>
struct BasicMatrix {
  Void* data = nullptr;
  DType dtype = DType::float64;
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t row_stride = 0;  ///< in elements, like col_stride
  int64_t col_stride = 0;

  static BasicMatrix dense(Void* data, DType dtype, int64_t rows, int64_t cols) {
    return {data, dtype, rows, cols, cols, 1};
  }

  template <std::same_as<const void> Const>
  operator BasicMatrix<Const>() const {
    return {data, dtype, rows, cols, row_stride, col_stride};
  }

  template <class T>
  BE_PORTABLE auto* at(int64_t row, int64_t col) const {
    using Element = std::conditional_t<std::is_const_v<Void>, const T, T>;
    return static_cast<Element*>(data) + row * row_stride + col * col_stride;
  }

  BE_PORTABLE BasicMatrix transposed() const {
    return {data, dtype, cols, rows, col_stride, row_stride};
  }

  BE_PORTABLE BasicMatrix moved(int64_t elements) const {
    return {advance(data, dtype, elements), dtype, rows, cols, row_stride, col_stride};
  }

  /// With its columns in the opposite order.
  BasicMatrix mirrored() const {
    return {moved((cols - 1) * col_stride).data, dtype, rows, cols, row_stride, -col_stride};
  }

  /// At most height x width entries from (row, col).
  BE_PORTABLE BasicMatrix block(int64_t row, int64_t col, int64_t height, int64_t width) const {
    return {advance(data, dtype, row * row_stride + col * col_stride),
            dtype,
            lesser(height, rows - row),
            lesser(width, cols - col),
            row_stride,
            col_stride};
  }

  /// Whether walking along a row is the shorter step through memory.
  BE_PORTABLE bool is_row_major() const {
    return rows == 1 || (cols > 1 && magnitude(col_stride) <= magnitude(row_stride));
  }

  /// The same entries, turned and joined into rows as long as they can be.
  BasicMatrix in_memory_order() const {
    BasicMatrix turned = is_row_major() ? *this : transposed();
    if (turned.col_stride < 0) turned = turned.mirrored();
    if (turned.row_stride != turned.cols * turned.col_stride) return turned;
    return {turned.data, dtype, 1, rows * cols, 0, turned.col_stride};
  }

  int64_t bytes() const { return rows * cols * size_of(dtype); }

  BasicView<Void> view(Location location) const {
    return {data, dtype, {rows, cols}, {row_stride, col_stride}, location};
  }
};
using Matrix = BasicMatrix<void>;
using ConstMatrix = BasicMatrix<const void>;

template <class Void>
BasicMatrix<Void> matrix_of(const BasicView<Void>& view) {
  return {view.data, view.dtype, view.shape[0], view.shape[1], view.strides[0], view.strides[1]};
}

}  // namespace breakeven
