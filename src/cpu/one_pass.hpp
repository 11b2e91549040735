// Float products with few terms to an entry, whose time goes to writing the result. OpenBLAS
// clears the result, reads it back and writes it again.
#pragma once

#include "core/matrix.hpp"

namespace breakeven::cpu {

bool is_shallow(const ConstMatrix& a, const Matrix& out);

/// On all threads. `out` has dense rows.
void multiply_shallow(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out);

}  // namespace breakeven::cpu
