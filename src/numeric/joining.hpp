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

}  // namespace breakeven
