// How the int32 products of planes become one wide integer. Digits and residues are both weighted
// sums; residues also lose a multiple of the product of the moduli (Chinese remainder theorem).
#pragma once

#include "numeric/residues.hpp"
#include "numeric/wide.hpp"

namespace breakeven {

BE_PORTABLE uint32_t lifted(int32_t product) { return static_cast<uint32_t>(product) ^ 0x80000000; }

struct Joining {
  int products = 0;
  bool is_residues = false;
  /// Products are lifted by 2^31 to be unsigned. The starting values take that off again.
  Accumulator start{};
  double quotient_start = 0;
  Accumulator minus_modulus{};
  std::array<Accumulator, max_moduli> weights{};
  std::array<double, max_moduli> quotient_weights{};  ///< weights over the product of the moduli

  static const Joining& digits(int diagonals);
  static const Joining& residues(int count);

  template <int Words>
  BE_PORTABLE void add(Wide<Words>& sum, int index, int32_t product) const {
    sum.add_multiple(weights[index], lifted(product));
  }

  BE_PORTABLE void add_quotient(double& quotient, int index, int32_t product) const {
    quotient += quotient_weights[index] * product;
  }

  /// The quotient is under 2^37 and off by less than 2^-11, well inside residue_capacity's margin.
  template <int Words>
  BE_PORTABLE void reduce(Wide<Words>& sum, double quotient) const {
    constexpr uint64_t mantissa = (uint64_t{1} << 52) - 1;
    sum.add_multiple(minus_modulus, same_bits<uint64_t>(quotient + 0x1p52) & mantissa);
  }
};

/// The same for lifted residues, which are bytes. It works in limbs of 16 bits that need no
/// carries, since a GPU multiplies two such pairs in one step.
struct ByteJoining {
  static constexpr int quotient_limbs = 2;
  /// The quotient's fraction and its whole part in units of 2^-16, and then the value, low limb
  /// first.
  template <int Words>
  using Limbs = std::array<uint32_t, quotient_limbs + 4 * Words>;

  int products = 0;
  Limbs<max_words> start{};
  Limbs<max_words> minus_modulus{};
  std::array<Limbs<max_words>, (max_moduli + 1) / 2> weights{};  ///< of two products in each word

  static const ByteJoining& of(int count);

  template <int Words>
  BE_PORTABLE Limbs<Words> begin() const {
    Limbs<Words> sum;
    BE_UNROLL
    for (size_t i = 0; i < sum.size(); ++i) sum[i] = start[i];
    return sum;
  }

  /// Takes in the residues by moduli 2 x pair and the next, from the low or the high half of
  /// `bytes`.
  template <size_t Count>
  BE_PORTABLE void add(std::array<uint32_t, Count>& sum, int pair, uint32_t bytes,
                       bool is_high) const {
    BE_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      const uint32_t both = weights[pair][i];
#ifdef __CUDA_ARCH__
      sum[i] = is_high ? __dp2a_hi(both, bytes, sum[i]) : __dp2a_lo(both, bytes, sum[i]);
#else
      const uint32_t half = is_high ? bytes >> 16 : bytes;
      sum[i] += (both & 0xffff) * (half & 0xff) + (both >> 16) * (half >> 8 & 0xff);
#endif
    }
  }

  /// The quotient is under 2^14 and off by less than 2^-14, so no limb passes 2^31.
  template <int Words>
  BE_PORTABLE Wide<Words> total(const Limbs<Words>& sum) const {
    const uint32_t quotient = (sum[1] + (sum[0] >> 16)) >> 16;
    Wide<Words> value{};
    uint32_t carry = 0;
    BE_UNROLL
    for (int i = 0; i < 4 * Words; ++i) {
      const uint32_t limb =
          sum[quotient_limbs + i] + quotient * minus_modulus[quotient_limbs + i] + carry;
      value.word[i / 4] |= uint64_t{limb & 0xffff} << (i % 4 * 16);
      carry = limb >> 16;
    }
    return value;
  }
};

}  // namespace breakeven
