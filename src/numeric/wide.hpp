// The multi-word accumulator that keeps integer results exact.
#pragma once

#include <array>
#include <string>

#include "core/visit.hpp"

namespace breakeven {

/// A two's complement integer of Words x 64 bits, low word first. Arithmetic wraps at that width.
template <int Words>
struct Wide {
  std::array<uint64_t, Words> word;

  /// From 64 bits that are read as signed or as unsigned.
  BE_PORTABLE static Wide from_bits(uint64_t bits, bool is_signed = true) {
    return extend(Wide<1>{{bits}}, is_signed);
  }

  /// From another width: cut, or extended by the sign.
  template <int Other>
  BE_PORTABLE static Wide extend(const Wide<Other>& other, bool is_signed = true) {
    const uint64_t fill = is_signed && other.is_negative() ? ~uint64_t{0} : 0;
    Wide result;
    BE_UNROLL
    for (int i = 0; i < Words; ++i) result.word[i] = i < Other ? other.word[i % Other] : fill;
    return result;
  }

  BE_PORTABLE static Wide from(Int128 value) {
    return extend(Wide<2>{{static_cast<uint64_t>(value), static_cast<uint64_t>(value >> 64)}});
  }

  BE_PORTABLE bool is_negative() const { return static_cast<int64_t>(word[Words - 1]) < 0; }

  BE_PORTABLE Wide& operator+=(const Wide& other) {
    add_multiple(other, 1);
    return *this;
  }

  /// Adds other x factor. `other` may be wider; its low words count.
  template <int Other>
  BE_PORTABLE void add_multiple(const Wide<Other>& other, uint64_t factor) {
    static_assert(Other >= Words);
    uint64_t carry = 0;
    BE_UNROLL
    for (int i = 0; i < Words - 1; ++i) {
      const UInt128 sum = static_cast<UInt128>(other.word[i]) * factor + word[i] + carry;
      word[i] = static_cast<uint64_t>(sum);
      carry = static_cast<uint64_t>(sum >> 64);
    }
    word[Words - 1] += other.word[Words - 1] * factor + carry;
  }

  /// Adds the product of two 64-bit values, each read as signed or as unsigned.
  BE_PORTABLE void add_product(uint64_t a, bool a_signed, uint64_t b, bool b_signed) {
    if constexpr (Words == 1) {
      word[0] += a * b;
    } else {
      // A negative value is its unsigned reading less 2^64.
      UInt128 product = static_cast<UInt128>(a) * b;
      const uint64_t a_fill = a_signed ? static_cast<int64_t>(a) >> 63 : 0;
      const uint64_t b_fill = b_signed ? static_cast<int64_t>(b) >> 63 : 0;
      product -= static_cast<UInt128>((a_fill & b) + (b_fill & a)) << 64;
      const Wide<2> words{{static_cast<uint64_t>(product), static_cast<uint64_t>(product >> 64)}};
      *this += extend(words, a_signed || b_signed);
    }
  }

  BE_PORTABLE Wide operator-() const {
    Wide inverted;
    BE_UNROLL
    for (int i = 0; i < Words; ++i) inverted.word[i] = ~word[i];
    return inverted += from_bits(1);
  }

  BE_PORTABLE Wide operator*(const Wide& other) const {
    Wide result{};
    Wide shifted = *this;
    BE_UNROLL
    for (int i = 0; i < Words; ++i) {
      result.add_multiple(shifted, other.word[i]);
      BE_UNROLL
      for (int j = Words - 1; j > 0; --j) shifted.word[j] = shifted.word[j - 1];
      shifted.word[0] = 0;
    }
    return result;
  }

  /// Whether the value lies in [low, high], where low <= 0 <= high.
  BE_PORTABLE bool is_within(int64_t low, uint64_t high) const {
    const bool negative = is_negative();
    bool within = negative ? word[0] >= static_cast<uint64_t>(low) && low < 0 : word[0] <= high;
    BE_UNROLL
    for (int i = 1; i < Words; ++i) within &= word[i] == (negative ? ~uint64_t{0} : 0);
    return within;
  }

  /// The nearest Float, by a single rounding. The value must be within Float's range.
  template <class Float>
  BE_PORTABLE Float rounded() const {
    if constexpr (Words == 1) {
      return static_cast<Float>(static_cast<int64_t>(word[0]));
    } else {
      const Wide size = is_negative() ? -*this : *this;
      // Keep the two highest words in use. What lies below them only breaks ties.
      uint64_t high = size.word[1];
      uint64_t low = size.word[0];
      double scale = 1;
      BE_UNROLL
      for (int i = 2; i < Words; ++i) {
        if (size.word[i] == 0) continue;
        low = high | (low != 0 ? 1 : 0);
        high = size.word[i];
        scale *= 0x1p64;
      }
      if (high != 0) {
        const int spare = leading_zeros(high);
        low = high << spare | low >> 1 >> (63 - spare) | (low << spare != 0 ? 1 : 0);
        scale *= same_bits<double>(static_cast<uint64_t>(1023 + 64 - spare) << 52);
      }
      const auto result = static_cast<Float>(static_cast<Float>(low) * scale);
      return is_negative() ? -result : result;
    }
  }

  friend bool operator==(const Wide&, const Wide&) = default;

 private:
  BE_PORTABLE static int leading_zeros(uint64_t bits) {
#ifdef __CUDA_ARCH__
    return __clzll(static_cast<long long>(bits));
#else
    return __builtin_clzll(bits);
#endif
  }
};

/// Wide enough for any sum of up to 2^62 products of 64-bit values.
constexpr int max_words = 3;
using Accumulator = Wide<max_words>;

/// In decimal.
std::string to_string(const Accumulator& value);

/// Calls visitor(std::integral_constant<int, words>) for 1 to max_words.
template <class Visitor>
void visit_words(int words, Visitor&& visitor) {
  if (words == 1) return visitor(std::integral_constant<int, 1>{});
  if (words == 2) return visitor(std::integral_constant<int, 2>{});
  return visitor(std::integral_constant<int, 3>{});
}

}  // namespace breakeven
