#pragma once

#include <array>
#include <atomic>

#include "cpu/isa.hpp"
#include "numeric/epilogue.hpp"

namespace breakeven::cpu {

/// The lowest entry number that any thread reports.
class FirstOverflow {
 public:
  void report(int64_t number) {
    for (int64_t seen = lowest_; number < seen && !lowest_.compare_exchange_weak(seen, number);) {
    }
  }
  int64_t lowest() const { return lowest_; }

 private:
  std::atomic<int64_t> lowest_ = no_overflow;
};

template <class Word>
Wide<1> sign_extended(Word word) {
  return Wide<1>::from_bits(static_cast<std::make_signed_t<Word>>(word));
}

constexpr int max_run = 256;

/// Finishes and stores up to max_run neighbouring entries of one row.
template <int Words>
int64_t deliver(const Epilogue& epilogue, int64_t row, int64_t col, const Wide<Words>* values,
                int count) {
  int64_t first_overflow = no_overflow;
  std::array<Wide<1>, max_run> finished;
  const auto store = [&](const auto* bits) {
    visit_bits(epilogue.out.dtype, [&](auto tag) {
      using Bits = BE_TYPE(tag);
      Bits* __restrict target = epilogue.out.at<Bits>(row, col);
      const int64_t step = epilogue.out.col_stride;
      for (int i = 0; i < count; ++i) target[i * step] = static_cast<Bits>(bits[i].word[0]);
    });
  };
  if (epilogue.only_truncates()) {
    store(values);
    return no_overflow;
  }
  const Epilogue local = epilogue;  // a copy that the stores cannot alias
  for (int i = 0; i < count; ++i) {
    finished[i].word[0] = local.finish(row, col + i, values[i], first_overflow);
  }
  if (epilogue.carry.is_last) store(finished.data());
  return first_overflow;
}

/// Stores rows of integers, until one that is checked and holds an overflow. Returns that row.
template <class Bits, class Value>
int64_t store_fitting_rows(const Epilogue epilogue, int64_t first, int64_t last,
                           const Value value) {
  with_step<1>(epilogue.out.col_stride, [&](auto step) {
    for (int64_t row = first; row < last; first = ++row) {
      Bits* target = epilogue.out.at<Bits>(row, 0);
      const auto store = [=](int64_t col) {
        target[col * step] = cast_element<Bits>(value(row, col).word[0]);
      };
      // A vector holds so many narrow entries that a short row would have none. Its rest goes in
      // groups, the last of which overlaps.
      constexpr int group = 16;
      const int64_t cols = epilogue.out.cols;
      const int64_t plain = sizeof(Bits) <= 2 && cols >= group ? cols / 64 * 64 : cols;
      BE_INDEPENDENT
      for (int64_t col = 0; col < plain; ++col) store(col);
      for (int64_t next = plain; sizeof(Bits) <= 2 && next < cols; next += group) {
        const int64_t start = lesser(next, cols - group);
#pragma omp simd
        for (int i = 0; i < group; ++i) store(start + i);
      }
      if (!epilogue.checked) continue;
      uint64_t misfits = 0;
      for (int64_t col = 0; col < epilogue.out.cols; ++col)
        misfits |= value(row, col).is_within(epilogue.limits.low, epilogue.limits.high) ? 0 : 1;
      if (misfits != 0) return;
    }
  });
  return first;
}

/// Delivers value(row, col) for rows first to last - 1 of an epilogue.
template <class Value>
int64_t deliver_rows(const Epilogue& epilogue, int64_t first, int64_t last, const Value& value) {
  if (!epilogue.carry.is_used() && !is_float(epilogue.out.dtype)) {
    if (epilogue.out.dtype == DType::boolean) {
      store_fitting_rows<Bool>(epilogue, first, last, value);
      return no_overflow;
    }
    first = visit_bits(epilogue.out.dtype, [&](auto tag) {
      return store_fitting_rows<BE_TYPE(tag)>(epilogue, first, last, value);
    });
  }
  int64_t first_overflow = no_overflow;
  std::array<decltype(value(0, 0)), max_run> values;
  for (int64_t row = first; row < last; ++row) {
    for (int64_t col = 0; col < epilogue.out.cols; col += max_run) {
      const auto count = static_cast<int>(lesser<int64_t>(max_run, epilogue.out.cols - col));
      for (int i = 0; i < count; ++i) values[i] = value(row, col + i);
      first_overflow = lesser(first_overflow, deliver(epilogue, row, col, values.data(), count));
    }
  }
  return first_overflow;
}

}  // namespace breakeven::cpu
