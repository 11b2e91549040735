#pragma once

#include "measure/records.hpp"
#include "ops/call.hpp"

namespace breakeven::measure {

/// Runs a call on arrays in host memory on the CPU and on a GPU, verifies both results, and times
/// them. `result` gets the one from the side that the options name, or else the CPU's.
Comparison compare_sides(const Call& call, double budget_seconds, Array& result);

}  // namespace breakeven::measure
