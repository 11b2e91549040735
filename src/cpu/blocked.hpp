// The register-blocked core of the direct product, in Highway.
#pragma once

#include "core/portable.hpp"

namespace breakeven::cpu {

/// sums[i][j] += a[i][p] x b[p][j] over p < depth, in wrapping arithmetic. The kernel works on
/// whole register tiles, so rows and cols must be padded to the multiples below.
template <class Word>
struct Block {
  static constexpr int64_t row_multiple = 6;
  static constexpr int64_t col_multiple = 256 / sizeof(Word);

  const Word* a;
  int64_t a_stride;
  const Word* b;
  int64_t b_stride;
  Word* sums;
  int64_t sums_stride;
  int64_t rows;
  int64_t cols;
  int64_t depth;
  bool is_first;  ///< the sums hold nothing yet
};

void multiply_words(const Block<uint32_t>& block);
void multiply_words(const Block<uint64_t>& block);

/// Each word of a and b is two int16, and both of their products are added.
void multiply_pairs(const Block<uint32_t>& block);

/// Each word is four bytes, signed in a and unsigned in b. It needs VNNI.
void multiply_quads(const Block<uint32_t>& block);

}  // namespace breakeven::cpu
