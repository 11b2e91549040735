// What a run of a user's code has written, and whether two runs agree.
#pragma once

#include "measure/workload.hpp"
#include "tune/plan.hpp"

namespace breakeven::tuning {

/// By parameter. What is not written, or not known, is an array with no axes.
using Outputs = std::vector<Array>;

/// A copy of the written buffers, or of their sums or extremes. `buffers` has one for each pointer.
Outputs outputs_of(const Plan& plan, measure::Arrays buffers);

/// One number for a buffer that is compared by its sum or an extreme.
Array reduced(const Argument& argument, const ConstView& values);

/// The entries that still hold the poison.
int64_t count_unwritten(const Outputs& outputs);

/// Whether every entry is zero or unwritten.
bool is_trivial(const Outputs& outputs);

/// The first few entries that differ from the known ones, or "". Floats may differ by what
/// rounding does to a sum of `terms`.
std::string differences(const Plan& plan, const Outputs& found, const Outputs& known,
                        int64_t terms);

}  // namespace breakeven::tuning
