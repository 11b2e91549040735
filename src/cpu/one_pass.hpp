// Float products that are too shallow or too narrow to repay OpenBLAS's extra passes: it packs A,
// and it clears the result, reads it back and writes it again.
#pragma once

#include "core/matrix.hpp"

namespace breakeven::cpu {

bool suits_one_pass(const ConstMatrix& a, const Matrix& out);

/// On all threads. `out` has dense rows.
void multiply_in_one_pass(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out);

}  // namespace breakeven::cpu
