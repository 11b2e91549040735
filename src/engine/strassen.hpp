// One step of Strassen's rule, in Winograd's form: seven products of halves and three passes of
// sums.
#pragma once

#include <functional>

#include "backend/backend.hpp"

namespace breakeven {

/// out = a x b^T, wrapping. All three have one integer type.
using WrappingProduct =
    std::function<void(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out)>;

/// The same through `multiply`, for sides of 2 or more. `scratch` holds strassen_bytes.
void multiply_by_strassen(Backend& backend, const ConstMatrix& a, const ConstMatrix& b,
                          const Matrix& out, void* scratch, const WrappingProduct& multiply);

}  // namespace breakeven
