// Which of a GPU's direct kernels takes a product, for their launcher and for the cost model.
#pragma once

#include "core/portable.hpp"

namespace breakeven {

enum class DirectKernel : uint8_t { shallow, tiles, dots };

/// From this length, a thread of the shallow kernel may take several columns.
constexpr int64_t long_result_row = 256;

constexpr DirectKernel direct_kernel_for(int64_t m, int64_t k, int64_t n, int words) {
  const int64_t few = lesser(m, n);
  int64_t shallow_depth = words == 0 && n >= long_result_row ? 12 : 8;
  if (words == 0 && few > 16) shallow_depth = 3;
  if (words == 1 && few >= 64) shallow_depth = 4;
  if (few > 1 && k <= shallow_depth) return DirectKernel::shallow;
  // With 32-bit sums, even a tile that is mostly empty beats reading the smaller operand so often.
  const bool fills_tiles = few > 8 || (words == 0 && few > 4 && greater(m, n) >= 128);
  return fills_tiles ? DirectKernel::tiles : DirectKernel::dots;
}

}  // namespace breakeven
