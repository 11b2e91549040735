#pragma once

#include <breakeven/options.hpp>

#include "measure/records.hpp"

namespace breakeven::measure {

/// Multiplies two matrices in host memory on the CPU and on a GPU, verifies both results, and times
/// them. `result` gets the product from the side that the options name, or else the CPU's.
Comparison compare_matmul(const ConstView& a, const ConstView& b, const Options& options,
                          double budget_seconds, Array& result);

}  // namespace breakeven::measure
