#pragma once

#include "cuda/instruments.hpp"

namespace breakeven::cuda {

Kernel find_textbook_kernel(Op op, DType dtype, int per_thread);

}  // namespace breakeven::cuda
