// Proves from the data that a float product may be done in integers. A line is a row of A or a
// column of B. docs/accuracy.md derives the bounds.
#pragma once

#include <array>
#include <cmath>
#include <limits>

#include "numeric/residues.hpp"

namespace breakeven {

/// With more moduli, scaled values would pass 64 bits.
constexpr int max_float_moduli = 16;
constexpr double infinity = std::numeric_limits<double>::infinity();

/// For each count of moduli, the Euclidean norm that a scaled line must stay under.
using NormLimits = std::array<double, max_float_moduli + 1>;
NormLimits norm_limits(int64_t k);

/// The largest power of two, as its exponent, that keeps norm x 2^e within limit.
BE_PORTABLE int64_t scale_exponent(double limit, double norm) {
  return (same_bits<int64_t>(limit) - same_bits<int64_t>(norm)) >> 52;
}

BE_PORTABLE double power_of_two(int64_t exponent) {
  return same_bits<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

/// What the first pass over a line finds.
struct LineSize {
  double sum = 0;           ///< of magnitudes
  double grain = infinity;  ///< the largest power of two that divides every element

  /// Several at once spare the GPU most of its conversions to double.
  template <class Float, size_t Count>
  BE_PORTABLE void add(const std::array<Float, Count>& elements) {
    using Bits = std::conditional_t<sizeof(Float) == 4, uint32_t, uint64_t>;
    constexpr Bits mantissa = (Bits{1} << (std::numeric_limits<Float>::digits - 1)) - 1;
    // As bits, positive floats keep their order, and zero less one is above them all.
    Bits finest_less_one = same_bits<Bits>(Float{INFINITY}) - 1;
    BE_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      const Float size = std::fabs(elements[i]);
      const auto bits = same_bits<Bits>(size);
      const Float last_bit =
          (bits & mantissa) != 0 ? size - same_bits<Float>(bits & (bits - 1)) : size;
      finest_less_one = lesser<Bits>(finest_less_one, same_bits<Bits>(last_bit) - 1);
      sum += size;
    }
    grain = lesser<double>(grain, same_bits<Float>(finest_less_one + 1));
  }

  BE_PORTABLE void merge(const LineSize& other) {
    sum += other.sum;
    grain = lesser(grain, other.grain);
  }

  /// False for NaN and infinity too. Inside these limits no step of the scaling leaves the range.
  BE_PORTABLE bool is_scalable() const { return sum >= 0x1p-850 && sum <= 0x1p850; }

  /// One over the mean magnitude, for the second pass.
  BE_PORTABLE double inverse_mean(int64_t k) const {
    return is_scalable() ? static_cast<double>(k) / sum : 0;
  }
};

/// What the second pass finds, in units of the line's mean magnitude.
struct LineSpread {
  double clipped = 0;  ///< the sum of min(|x|, 1)
  double squares = 0;

  BE_PORTABLE void add(double element, double inverse_mean) {
    const double relative = std::fabs(element) * inverse_mean;
    clipped += lesser(relative, 1.0);
    squares += relative * relative;
  }

  BE_PORTABLE void merge(const LineSpread& other) {
    clipped += other.clipped;
    squares += other.squares;
  }
};

/// The worst of an operand's lines. Lines of zeros do not count.
struct FloatSummary {
  bool scalable = true;
  double largest_norm = 0;
  double evenness = 1;  ///< the smallest mean of min(|x| / mean|x|, 1)
  /// For each count of moduli: half the rounding step over mean|x|, or 0 where nothing is lost.
  std::array<double, max_float_moduli + 1> rounding{};

  /// Takes in a line, and returns the norm that its scale is made from.
  BE_PORTABLE double add(const LineSize& size, const LineSpread& spread, int64_t k,
                         const NormLimits& limits) {
    if (size.sum == 0) return 1;
    if (!size.is_scalable()) {
      scalable = false;
      return 1;
    }
    // Covers the rounding of the sums above, however they were ordered.
    const double slack = 1 + static_cast<double>(k + 16) * 0x1p-51;
    const double inverse_mean = size.inverse_mean(k);
    const double norm = std::sqrt(spread.squares) / inverse_mean * slack;
    largest_norm = greater(largest_norm, norm);
    evenness = lesser(evenness, spread.clipped / static_cast<double>(k) / slack);
    BE_UNROLL
    for (int count = 1; count <= max_float_moduli; ++count) {
      const double step = power_of_two(-scale_exponent(limits[count], norm));
      if (step > size.grain) {
        rounding[count] = greater(rounding[count], 0.5 * step * inverse_mean * slack);
      }
    }
    return norm;
  }

  BE_PORTABLE void merge(const FloatSummary& other) {
    scalable = scalable && other.scalable;
    largest_norm = greater(largest_norm, other.largest_norm);
    evenness = lesser(evenness, other.evenness);
    BE_UNROLL
    for (int count = 1; count <= max_float_moduli; ++count) {
      rounding[count] = greater(rounding[count], other.rounding[count]);
    }
  }
};

struct GuardVerdict {
  enum class Kind : uint8_t { rounded, lossless, not_scalable, may_overflow, too_uneven };
  Kind kind = Kind::too_uneven;
  int moduli = 0;  ///< 0 when the guard refuses
};

/// The fewest moduli that prove an error of at most sqrt(k) u |A||B| for every entry.
GuardVerdict judge(const FloatSummary& a, const FloatSummary& b, int64_t k, bool is_float32);

}  // namespace breakeven
