#pragma once

#include <breakeven/operations.hpp>

#include "engine/product.hpp"

namespace breakeven {

/// matmul with the planner overruled, for tests and benchmarks.
void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options,
            const Overrides& overrides);

/// For operands on the host, on a device with these rates: the seconds, and the scheme it would
/// take.
double predict_matmul(const ConstView& a, const ConstView& b, const Rates& rates,
                      const Options& options);
Explanation explain_scheme(const ConstView& a, const ConstView& b, const Rates& rates,
                           Options options);

}  // namespace breakeven
