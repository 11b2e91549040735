// How one of the `readers` threads that share a sum finds and adds its terms.
#pragma once

#include "cuda/strided.cuh"

namespace breakeven::cuda {

template <class Element>
constexpr int terms_in_flight = sizeof(Element) > 8 ? 4 : 8;

/// Adds dense terms 16 bytes at a time, and returns how many it has taken from the front.
template <class Element, class Sum>
__device__ int add_packs(Sum& sum, const Element* terms, int count, int reader, int readers) {
  constexpr int width = 16 / sizeof(Element);
  constexpr int loads_in_flight = 4;
  using Run = Pack<Element, width>;
  const int round = readers * loads_in_flight * width;
  const bool is_aligned = is_aligned_for<Run>(terms);
  int taken = 0;
  for (; taken + round <= count; taken += round) {
    const Element* mine = terms + taken + reader * width;
    Run runs[loads_in_flight];
    if (is_aligned) {
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i)
        runs[i] = reinterpret_cast<const Run*>(mine)[i * readers];
    } else {
      BE_UNROLL
      for (int i = 0; i < loads_in_flight * width; ++i) {
        runs[i / width].at[i % width] = mine[i / width * readers * width + i % width];
      }
    }
    // Narrow integers first meet in 32 bits, which is one instruction a term.
    int32_t narrow = 0;
    BE_UNROLL
    for (int i = 0; i < loads_in_flight * width; ++i) {
      if constexpr (sizeof(Element) <= 2) {
        narrow += value_of(runs[i / width].at[i % width]);
      } else {
        sum.add(runs[i / width].at[i % width]);
      }
    }
    if constexpr (sizeof(Element) <= 2) sum.add(narrow);
  }
  return taken;
}

/// Terms at equal steps.
struct Line {
  int64_t step;

  Line(const Loop<1>& reduced, int /*readers*/) : step(reduced.step(0)) {}

  /// Adds one reader's share of those from `at` to last - 1.
  template <class Element, class Sum>
  __device__ void add(Sum& sum, const Element* terms, int at, int last, int reader,
                      int readers) const {
    constexpr int count = terms_in_flight<Element>;
    if (step == 1) at += add_packs(sum, terms + at, last - at, reader, readers);
    at += reader;
    terms += at * step;
    for (; at < last; at += count * readers) {
      Element loaded[count] = {};
      BE_UNROLL
      for (int i = 0; i < count; ++i, terms += readers * step) {
        if (i * readers < last - at) loaded[i] = *terms;
      }
      BE_UNROLL
      for (int i = 0; i < count; ++i) sum.add(loaded[i]);
    }
  }
};

/// Terms along several axes. A reader divides only where it leaves the last two.
class Grid {
 public:
  Grid(const Loop<1>& reduced, int readers)
      : terms_(reduced),
        cols_(static_cast<int>(reduced.shape.back())),
        rows_(static_cast<int>(reduced.shape[terms_.rank - 2])),
        cols_each_(readers % cols_),
        rows_each_(readers / cols_),
        jump_(cols_each_ * reduced.step(0) + rows_each_ * reduced.row_step(0)),
        to_next_row_(reduced.row_step(0) - cols_ * reduced.step(0)) {}

  template <class Element, class Sum>
  __device__ void add(Sum& sum, const Element* terms, int at, int last, int reader,
                      int readers) const {
    constexpr int count = terms_in_flight<Element>;
    for (at += reader; at < last;) {
      const Element* place = terms + terms_.offsets(at)[0];
      int col = at % cols_;
      int rows_left = rows_ - at / cols_ % rows_;
      while (at < last && rows_left > 0) {
        Element loaded[count] = {};
        BE_UNROLL
        for (int i = 0; i < count; ++i) {
          if (at >= last || rows_left <= 0) break;
          loaded[i] = *place;
          at += readers;
          const bool wraps = col + cols_each_ >= cols_;
          col += cols_each_ - (wraps ? cols_ : 0);
          rows_left -= rows_each_ + (wraps ? 1 : 0);
          place += jump_ + (wraps ? to_next_row_ : 0);
        }
        BE_UNROLL
        for (int i = 0; i < count; ++i) sum.add(loaded[i]);
      }
    }
  }

 private:
  DeviceLoop<1> terms_;
  int cols_;
  int rows_;
  int cols_each_;
  int rows_each_;
  int64_t jump_;
  int64_t to_next_row_;
};

}  // namespace breakeven::cuda
