#pragma once

#include "cuda/device.cuh"

namespace breakeven::cuda {

/// Finishes and stores neighbouring entries of one row, those past its end excepted.
template <bool MayBeFloat = false, int Count, int Words>
__device__ void deliver(const Epilogue& epilogue, const OverflowReport& overflow, int64_t row,
                        int64_t col, const Wide<Words> (&values)[Count]) {
  const int64_t remaining = epilogue.out.cols - col;
  uint64_t bits[Count];
  if (epilogue.only_truncates()) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) bits[i] = values[i].word[0];
  } else if (epilogue.out.dtype == DType::boolean && !epilogue.carry.is_used()) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) bits[i] = values[i].word[0] != 0 ? 1 : 0;
  } else if (MayBeFloat && Words <= 2 && is_float(epilogue.out.dtype) &&
             !epilogue.carry.is_used()) {
    // With no branch between the entries, they share the row's scale and their loads overlap.
    visit_float(epilogue.out.dtype, [&](auto tag) {
      using Float = BE_TYPE(tag);
      using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
      const auto last = static_cast<int>(lesser<int64_t>(remaining, Count)) - 1;
      BE_UNROLL
      for (int i = 0; i < Count; ++i)
        bits[i] = same_bits<Bits>(epilogue.unscale<Float>(row, col + lesser(i, last), values[i]));
    });
  } else {
    int64_t first_overflow = no_overflow;
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      bits[i] = i < remaining ? epilogue.finish(row, col + i, values[i], first_overflow) : 0;
    }
    report(overflow, first_overflow);
    if (!epilogue.carry.is_last) return;
  }
  visit_bits(epilogue.out.dtype, [&](auto tag) {
    using Bits = BE_TYPE(tag);
    using Run = Pack<Bits, Count>;
    Bits* target = epilogue.out.at<Bits>(row, col);
    Run run;
    BE_UNROLL
    for (int i = 0; i < Count; ++i) run.at[i] = static_cast<Bits>(bits[i]);
    if (remaining >= Count &&
        (Count == 1 || (epilogue.out.col_stride == 1 && is_aligned_for<Run>(target)))) {
      *reinterpret_cast<Run*>(target) = run;
      return;
    }
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i < remaining) target[i * epilogue.out.col_stride] = run.at[i];
    }
  });
}

/// Up to `count` entries at equal steps.
struct Spacing {
  int64_t row_step = 0;
  int64_t col_step = 0;
  int count = 1;

  __device__ int64_t step(const Matrix& matrix) const {
    return row_step * matrix.row_stride + col_step * matrix.col_stride;
  }
};

/// A thread's entries of a result, from (row, col) along two axes.
struct Patch {
  int64_t row;
  int64_t col;
  Spacing outer;
  Spacing inner;

  /// Calls store(place, i, j) for each entry of `matrix`, whose elements are Element.
  template <class Element, int Outer, int Inner>
  __device__ void for_each(const Matrix& matrix, const auto& store) const {
    Element* start = matrix.at<Element>(row, col);
    BE_UNROLL
    for (int i = 0; i < Outer; ++i, start += outer.step(matrix)) {
      if (i >= outer.count) return;
      Element* place = start;
      BE_UNROLL
      for (int j = 0; j < Inner; ++j, place += inner.step(matrix)) {
        if (j < inner.count) store(*place, i, j);
      }
    }
  }
};

/// Finishes and stores a patch of integer sums.
template <int Outer, int Inner, class Sum>
__device__ void deliver_patch(const Epilogue& epilogue, const OverflowReport& overflow,
                              const Patch& patch, const Sum (&sums)[Outer][Inner]) {
  bool is_plain = !epilogue.carry.is_used();
  if (epilogue.checked) {
    BE_UNROLL
    for (int i = 0; i < Outer * Inner; ++i)
      is_plain &=
          sums[i / Inner][i % Inner].total().is_within(epilogue.limits.low, epilogue.limits.high);
  }
  if (is_plain) {
    const auto store = [&](auto tag) {
      using Element = BE_TYPE(tag);
      patch.for_each<Element, Outer, Inner>(epilogue.out, [&](Element& place, int i, int j) {
        place = cast_element<Element>(sums[i][j].total().word[0]);
      });
    };
    return epilogue.out.dtype == DType::boolean ? store(Tag<Bool>())
                                                : visit_bits(epilogue.out.dtype, store);
  }
  // A copy keeps the values in registers, though this rare path stays a loop.
  Sum copies[Outer * Inner];
  BE_UNROLL
  for (int i = 0; i < Outer * Inner; ++i) copies[i] = sums[i / Inner][i % Inner];
#pragma unroll 1
  for (int at = 0; at < Outer * Inner; ++at) {
    const int i = at / Inner;
    const int j = at % Inner;
    if (i >= patch.outer.count || j >= patch.inner.count) continue;
    const decltype(copies[0].total()) total[] = {copies[at].total()};
    deliver(epilogue, overflow, patch.row + i * patch.outer.row_step + j * patch.inner.row_step,
            patch.col + i * patch.outer.col_step + j * patch.inner.col_step, total);
  }
}

}  // namespace breakeven::cuda
