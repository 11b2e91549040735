// Reads a block of a strided matrix into a small buffer of words.
#pragma once

#include "core/matrix.hpp"
#include "core/visit.hpp"
#include "cpu/isa.hpp"

namespace breakeven::cpu {

/// to[row x stride + col] = convert(element, row, col), reading in the order of memory.
template <class Element, class Word, class Convert>
void gather(const ConstMatrix& block, Word* to, int64_t stride, const Convert& convert) {
  const ConstMatrix from = block;  // a copy that the stores cannot alias
  if (magnitude(from.col_stride) == 1 ||
      (from.cols >= 16 && (from.is_row_major() || magnitude(from.col_stride) <= 8))) {
    return with_step<1, -1, 2>(from.col_stride, [=](auto step) {
      for (int64_t row = 0; row < from.rows; ++row) {
        const Element* __restrict source = from.at<Element>(row, 0);
        Word* __restrict target = to + row * stride;
        const int64_t cols = from.cols;
        for (int64_t col = 0; col < cols; ++col)
          target[col] = convert(source[col * step], row, col);
      }
    });
  }
  // A few columns at a time: their cache lines stay while the rows pass.
  const int64_t width = from.is_row_major() ? from.cols : 8;
  for (int64_t first = 0; first < from.cols; first += width) {
    const int64_t last = lesser(first + width, from.cols);
    for (int64_t row = 0; row < from.rows; ++row) {
      for (int64_t col = first; col < last; ++col) {
        to[row * stride + col] = convert(*from.at<Element>(row, col), row, col);
      }
    }
  }
}

/// The low bits of each integer, extended by its sign where Word is wider.
template <class Word>
void gather_integers(const ConstMatrix& block, Word* to, int64_t stride) {
  visit_integer(block.dtype, [&](auto tag) {
    gather<BE_TYPE(tag)>(block, to, stride, [](auto element, auto...) {
      return static_cast<Word>(value_of(element));
    });
  });
}

extern template void gather_integers(const ConstMatrix&, uint32_t*, int64_t);
extern template void gather_integers(const ConstMatrix&, uint64_t*, int64_t);

}  // namespace breakeven::cpu
