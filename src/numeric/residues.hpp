// An integer as its remainders by coprime moduli, each of which fits an int8.
#pragma once

#include <array>

#include "core/portable.hpp"

namespace breakeven {

constexpr int max_moduli = 19;

/// The largest pairwise coprime numbers up to 256, taken greedily.
constexpr std::array<uint32_t, max_moduli> moduli = {
    256, 255, 253, 251, 247, 241, 239, 233, 229, 227, 223, 217, 211, 199, 197, 193, 191, 181, 179};

/// The largest magnitude that the first `count` moduli recover. It stays a little under half their
/// product, so that the join's floating-point quotient cannot round the wrong way.
constexpr double residue_capacity(int count) {
  double capacity = 0.5 * (1 - 0x1p-8);
  for (int i = 0; i < count; ++i) capacity *= moduli[i];
  return capacity;
}

/// The fewest moduli that recover magnitudes up to `largest`, or 0 where all are too few.
constexpr int moduli_for(double largest) {
  double capacity = residue_capacity(0);
  for (int i = 0; i < max_moduli; ++i) {
    capacity *= moduli[i];
    if (largest <= capacity) return i + 1;
  }
  return 0;
}

/// Reduces a word by weighing its bytes, which the GPU does four at a time.
struct Reducer {
  uint32_t modulus;
  uint32_t reciprocal;                   ///< 2^32 / modulus, rounded up
  std::array<uint32_t, 2> byte_weights;  ///< 256^i mod modulus, four to a word
  uint32_t start;

  /// For words from which `lifted_by` must be taken to give the value.
  static constexpr Reducer make(uint32_t modulus, uint64_t lifted_by) {
    Reducer reducer{modulus, 0xffffffff / modulus + 1, {}, 0};
    uint32_t weight = 1;
    for (int i = 0; i < 8; ++i, weight = weight * 256 % modulus) {
      reducer.byte_weights[i / 4] |= weight << (8 * (i % 4));
    }
    reducer.start = 128 + modulus - static_cast<uint32_t>(lifted_by % modulus);
    return reducer;
  }

  /// A number from 0 to 255 that, less 128, is congruent to the value. Zero gives 128.
  template <class Word>
  BE_PORTABLE uint32_t lifted_residue(Word word) const {
    uint32_t sum = weigh_bytes(static_cast<uint32_t>(word), byte_weights[0], start);
    if constexpr (sizeof(Word) == 8) {
      sum = weigh_bytes(static_cast<uint32_t>(word >> 32), byte_weights[1], sum);
    }
    // sum < 2^20, so the rounded reciprocal gives the exact quotient.
    return sum - static_cast<uint32_t>(uint64_t{sum} * reciprocal >> 32) * modulus;
  }

 private:
  BE_PORTABLE static uint32_t weigh_bytes(uint32_t bytes, uint32_t weights, uint32_t sum) {
#ifdef __CUDA_ARCH__
    return __dp4a(bytes, weights, sum);
#else
    for (int shift = 0; shift < 32; shift += 8) {
      sum += (bytes >> shift & 0xff) * (weights >> shift & 0xff);
    }
    return sum;
#endif
  }
};

}  // namespace breakeven
