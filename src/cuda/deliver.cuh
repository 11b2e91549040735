#pragma once

#include "cuda/device.cuh"

namespace breakeven::cuda {

/// Finishes and stores neighbouring entries of one row, those past its end excepted.
template <bool MayBeFloat = false, int Count, int Words>
__device__ void deliver(const Sink& sink, const OverflowReport& overflow, int64_t row, int64_t col,
                        const Wide<Words> (&values)[Count]) {
  const int64_t remaining = sink.out.cols - col;
  uint64_t bits[Count];
  if (sink.only_truncates()) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) bits[i] = values[i].word[0];
  } else if (sink.out.dtype == DType::boolean && !sink.carry.is_used()) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) bits[i] = values[i].word[0] != 0 ? 1 : 0;
  } else if (MayBeFloat && Words <= 2 && is_float(sink.out.dtype) && !sink.carry.is_used()) {
    // With no branch between the entries, they share the row's scale and their loads overlap.
    visit_float(sink.out.dtype, [&](auto tag) {
      using Float = BE_TYPE(tag);
      using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
      const auto last = static_cast<int>(lesser<int64_t>(remaining, Count)) - 1;
      BE_UNROLL
      for (int i = 0; i < Count; ++i)
        bits[i] = same_bits<Bits>(sink.unscale<Float>(row, col + lesser(i, last), values[i]));
    });
  } else {
    int64_t first_overflow = no_overflow;
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      bits[i] = i < remaining ? sink.finish(row, col + i, values[i], first_overflow) : 0;
    }
    report(overflow, first_overflow);
    if (!sink.carry.is_last) return;
  }
  visit_bits(sink.out.dtype, [&](auto tag) {
    using Bits = BE_TYPE(tag);
    using Run = Pack<Bits, Count>;
    Bits* target = sink.out.at<Bits>(row, col);
    Run run;
    BE_UNROLL
    for (int i = 0; i < Count; ++i) run.at[i] = static_cast<Bits>(bits[i]);
    if (remaining >= Count &&
        (Count == 1 || (sink.out.col_stride == 1 && is_aligned_for<Run>(target)))) {
      *reinterpret_cast<Run*>(target) = run;
      return;
    }
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (i < remaining) target[i * sink.out.col_stride] = run.at[i];
    }
  });
}

/// Entries at equal steps from (row, col).
struct Spacing {
  int64_t row;
  int64_t col;
  int64_t row_step;
  int64_t col_step;
};

/// Finishes and stores up to `count` integer entries.
template <int Count, int Words>
__device__ void deliver_apart(const Sink& sink, const OverflowReport& overflow, const Spacing& at,
                              int count, const Wide<Words> (&values)[Count]) {
  bool is_plain = !sink.carry.is_used();
  BE_UNROLL
  for (int i = 0; i < Count && sink.checked; ++i)
    is_plain &= values[i].is_within(sink.limits.low, sink.limits.high);
  if (!is_plain) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      const Wide<Words> value[] = {values[i]};
      if (i < count)
        deliver(sink, overflow, at.row + i * at.row_step, at.col + i * at.col_step, value);
    }
    return;
  }
  const int64_t step = at.row_step * sink.out.row_stride + at.col_step * sink.out.col_stride;
  const auto store = [&](auto tag) {
    auto* target = sink.out.at<BE_TYPE(tag)>(at.row, at.col);
    BE_UNROLL
    for (int i = 0; i < Count; ++i, target += step) {
      if (i < count) *target = cast_element<BE_TYPE(tag)>(values[i].word[0]);
    }
  };
  sink.out.dtype == DType::boolean ? store(Tag<Bool>()) : visit_bits(sink.out.dtype, store);
}

}  // namespace breakeven::cuda
