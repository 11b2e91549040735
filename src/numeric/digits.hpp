// An integer as signed base-256 digits: value = offset + sum of digit[i] x 256^i.
#pragma once

#include "numeric/range.hpp"

namespace breakeven {

struct DigitCode {
  int count = 1;
  /// Taken off every value, so that 0..255 needs one digit and any 16-bit range two.
  Int128 offset = 0;

  /// 0x80 in each digit's byte: the digits reach that far below zero.
  constexpr uint64_t reach() const { return 0x8080808080808080 >> (64 - 8 * count); }

  /// What `digit` needs added to a value.
  constexpr uint64_t bias() const { return reach() - static_cast<uint64_t>(offset); }

  /// The fewest digits for a range, of which only the low `useful_bytes` reach the result.
  static constexpr DigitCode for_range(const Range& range, int useful_bytes) {
    for (DigitCode code;; ++code.count) {
      if (code.count >= useful_bytes) return code;
      const Int128 span = (Int128{1} << (8 * code.count)) - 1;
      const Int128 lowest = -Int128{code.reach()};
      if (range.high - range.low > span) continue;
      if (range.low < lowest || range.high > lowest + span) code.offset = range.low - lowest;
      return code;
    }
  }
};

/// A guess at an operand's range from a sample's: all that as many bytes hold. It includes 0.
inline Range guess_range(const Range& sample, DType type) {
  const Range whole = range_of(type);
  for (DigitCode code; code.count < size_of(type); ++code.count) {
    const Int128 values = Int128{1} << (8 * code.count);
    const Range plain{-Int128{code.reach()}, values - 1 - code.reach()};
    // Digits with no offset stop just short of the signed range, which the rest may well fill.
    const Range signed_bytes =
        sample.high < plain.high - values / 64 ? plain : Range{-values / 2, values / 2 - 1};
    for (const Range& guess : {signed_bytes, Range{0, values - 1}}) {
      if (guess.contains(sample)) return {greater(guess.low, whole.low), guess.high};
    }
  }
  return whole;
}

/// Digit `index` of a value that has had its code's bias added.
template <class Word>
BE_PORTABLE int8_t digit(Word biased, int index) {
  return static_cast<int8_t>(static_cast<uint8_t>(biased >> (8 * index)) ^ 0x80);
}

/// The pairs of digits whose product has weight 256^weight: a's digits from first_a upwards, with
/// b's from first_b downwards. They are multiplied as one product with a longer inner axis.
struct Diagonal {
  int first_a;
  int first_b;
  int length;

  static constexpr Diagonal of(int weight, int a_digits, int b_digits) {
    const int first_a = greater(0, weight - (b_digits - 1));
    return {first_a, weight - first_a, lesser(weight, a_digits - 1) - first_a + 1};
  }
};

}  // namespace breakeven
