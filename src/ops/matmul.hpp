#pragma once

#include <breakeven/operations.hpp>

#include "backend/architecture.hpp"

namespace breakeven {

/// For operands on the host, on a device with these rates: the seconds, and the scheme it would
/// take.
double predict_matmul(const ConstView& a, const ConstView& b, const Rates& rates,
                      const Options& options);
Explanation explain_scheme(const ConstView& a, const ConstView& b, const Rates& rates,
                           Options options);

}  // namespace breakeven
