// The loops that people write first, on one core.
#pragma once

#include <breakeven/call.hpp>
#include "numeric/textbook.hpp"

namespace breakeven::cpu {

void run_textbook(Op op, DType dtype, const TextbookJob& job);

/// The sum of two int32 arrays as nvcc compiles host code when it is given no -O.
void add_unoptimised(const TextbookJob& job);

}  // namespace breakeven::cpu
