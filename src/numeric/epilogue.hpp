// The last step of every product: an exact wide value becomes an entry of the result.
#pragma once

#include "core/matrix.hpp"
#include "numeric/guard.hpp"
#include "numeric/range.hpp"
#include "numeric/wide.hpp"

namespace breakeven {

/// The powers of two that turn the lines of a float operand into integers.
struct LineScales {
  const double* norms = nullptr;
  double limit = 0;

  BE_PORTABLE double up(int64_t line) const {
    return power_of_two(scale_exponent(limit, norms[line]));
  }
  BE_PORTABLE double down(int64_t line) const {
    return power_of_two(-scale_exponent(limit, norms[line]));
  }
  LineScales from(int64_t line) const { return {norms == nullptr ? nullptr : norms + line, limit}; }
};

/// The values that an integer type holds, in the form that Wide checks.
struct Limits {
  int64_t low = 0;
  uint64_t high = 0;

  static constexpr Limits of(const Range& range) {
    return {static_cast<int64_t>(range.low), static_cast<uint64_t>(range.high)};
  }
  static constexpr Limits of(DType type) { return of(range_of(type)); }
};

/// Numbers the entries of a tile as the user's whole result counts them in C order.
struct Numbering {
  int64_t first = 0;
  int64_t row_step = 0;
  int64_t col_step = 0;

  BE_PORTABLE int64_t at(int64_t row, int64_t col) const {
    return first + row * row_step + col * col_step;
  }
  Numbering from(int64_t row, int64_t col) const { return {at(row, col), row_step, col_step}; }
  Numbering transposed() const { return {first, col_step, row_step}; }
};

constexpr int64_t no_overflow = std::numeric_limits<int64_t>::max();

/// Running sums for the entries of a tile, while the inner axis is taken in several parts.
struct Carry {
  Accumulator* sums = nullptr;
  int64_t row_stride = 0;
  bool is_first = true;  ///< nothing is in `sums` yet
  bool is_last = true;   ///< the entries are complete, and go to the result

  BE_PORTABLE bool is_used() const { return !is_first || !is_last; }
  Carry from(int64_t row, int64_t col) const {
    return {sums == nullptr ? nullptr : sums + row * row_stride + col, row_stride, is_first,
            is_last};
  }
};

struct Epilogue {
  Matrix out;
  bool checked = false;
  Limits limits;
  Numbering numbering;
  Carry carry;
  LineScales row_scales;
  LineScales col_scales;

  Epilogue block(int64_t row, int64_t col, int64_t height, int64_t width) const {
    return {out.block(row, col, height, width),
            checked,
            limits,
            numbering.from(row, col),
            carry.from(row, col),
            row_scales.from(row),
            col_scales.from(col)};
  }

  /// An epilogue that only keeps the values, as one of several dense parts of partial sums.
  BE_PORTABLE Epilogue partial(Accumulator* k_parts, int64_t index) const {
    Epilogue partial = *this;
    partial.carry = {k_parts + index * out.rows * out.cols, out.cols, true, false};
    return partial;
  }

  /// The bits to store for an entry, which count only if carry.is_last. Lowers `first_overflow` to
  /// the entry's number where it does not fit.
  template <int Words>
  BE_PORTABLE uint64_t finish(int64_t row, int64_t col, const Wide<Words>& value,
                              int64_t& first_overflow) const {
    if (!carry.is_used()) return narrow(row, col, value, first_overflow);
    Accumulator& stored = carry.sums[row * carry.row_stride + col];
    Accumulator sum = Accumulator::extend(value);
    if (!carry.is_first) sum += stored;
    if (carry.is_last) return narrow(row, col, sum, first_overflow);
    stored = sum;
    return 0;
  }

  /// Whether `finish` is simply the low word.
  BE_PORTABLE bool only_truncates() const {
    return !checked && !carry.is_used() && !is_float(out.dtype) && out.dtype != DType::boolean;
  }

  /// What `finish` stores for a float with no carry.
  template <class Float, int Words>
  BE_PORTABLE Float unscale(int64_t row, int64_t col, const Wide<Words>& value) const {
    const double scaled = value.template rounded<Float>();
    return static_cast<Float>(scaled * row_scales.down(row) * col_scales.down(col));
  }

 private:
  template <int Words>
  BE_PORTABLE uint64_t narrow(int64_t row, int64_t col, const Wide<Words>& value,
                              int64_t& first_overflow) const {
    if (out.dtype == DType::float32) return same_bits<uint32_t>(unscale<float>(row, col, value));
    if (out.dtype == DType::float64) return same_bits<uint64_t>(unscale<double>(row, col, value));
    if (out.dtype == DType::boolean) return value.word[0] != 0 ? 1 : 0;
    if (checked && !value.is_within(limits.low, limits.high)) {
      first_overflow = lesser(first_overflow, numbering.at(row, col));
    }
    return value.word[0];
  }
};

}  // namespace breakeven
