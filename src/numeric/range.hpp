// The values that an integer operand holds, and what follows for its products.
#pragma once

#include "core/visit.hpp"

namespace breakeven {

/// Both ends are included. 128 bits hold int64 and uint64 alike.
struct Range {
  Int128 low = 0;
  Int128 high = 0;

  bool contains(const Range& other) const { return low <= other.low && other.high <= high; }
  Range joined(const Range& other) const {
    return {lesser(low, other.low), greater(high, other.high)};
  }
  friend bool operator==(const Range&, const Range&) = default;
};

/// Every value of bool or of an integer type.
constexpr Range range_of(DType type) {
  if (type == DType::boolean) return {0, 1};
  const Int128 count = Int128{1} << (8 * size_of(type));
  return is_signed_integer(type) ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

/// Bounds on a sum of `terms` products, and on each of its partial sums. They are rounded outwards.
class ProductBound {
 public:
  ProductBound(const Range& a, const Range& b, int64_t terms) {
    const double scale = static_cast<double>(terms) * (1 + 0x1p-40);
    for (const double x : {static_cast<double>(a.low), static_cast<double>(a.high)}) {
      for (const double y : {static_cast<double>(b.low), static_cast<double>(b.high)}) {
        low_ = lesser(low_, x * y * scale);
        high_ = greater(high_, x * y * scale);
      }
    }
  }

  double largest() const { return greater(-low_, high_); }

  bool fits(DType type) const {
    const Range range = range_of(type);
    return low_ >= static_cast<double>(range.low) && high_ <= static_cast<double>(range.high);
  }

  bool fits_doubles() const { return largest() <= 0x1p53; }

  /// The 64-bit words that hold it with its sign.
  int words() const {
    if (largest() < 0x1p63) return 1;
    return largest() < 0x1p127 ? 2 : 3;
  }

 private:
  double low_ = 0;
  double high_ = 0;
};

}  // namespace breakeven
