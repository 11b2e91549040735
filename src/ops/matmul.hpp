#pragma once

#include <breakeven/operations.hpp>

#include "engine/product.hpp"

namespace breakeven {

/// matmul with the planner overruled, for tests and benchmarks.
void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options,
            const Overrides& overrides);

}  // namespace breakeven
