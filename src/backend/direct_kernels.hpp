// Which of a GPU's direct kernels takes a product, for their launcher and for the cost model.
#pragma once

#include "core/portable.hpp"

namespace breakeven {

enum class DirectKernel : uint8_t { shallow, tiles, dots };

constexpr DirectKernel direct_kernel_for(int64_t m, int64_t k, int64_t n, int words) {
  const int64_t few = lesser(m, n);
  if (few > 1 && k <= (words == 0 ? 12 : 8)) return DirectKernel::shallow;
  // With 32-bit sums, even a tile that is mostly empty beats reading the smaller operand so often.
  const bool fills_tiles = few > 8 || (words == 0 && few > 4 && greater(m, n) >= 128);
  return fills_tiles ? DirectKernel::tiles : DirectKernel::dots;
}

}  // namespace breakeven
