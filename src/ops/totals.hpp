// Unrounded totals, for a job that is cut into chunks which meet later, perhaps on other machines.
#pragma once

#include <breakeven/operations.hpp>

#include "numeric/wide.hpp"

namespace breakeven {

/// One accumulator for each entry of an array, dense in C order and in host memory.
struct Totals {
  Accumulator* entries;
  Dims shape;
};

/// Each adds to the totals, whose shape must be that of what it adds. Arrays lie on the host.
void add_values(const Totals& totals, const ConstView& values);
void add_totals(const Totals& totals, const Totals& others);
void add_product(const Totals& totals, const ConstView& a, const ConstView& b);
void add_sums(const Totals& totals, const ConstView& terms, const Axes& axes,
              const Options& options);

/// Throws the OverflowError of `operation`, for an array of which this is the part from `origin`.
Array narrow(const Totals& totals, DType dtype, const char* operation, const Dims& origin,
             bool is_whole);

/// Sums floats in host memory over their last `summed` axes. The result has one more axis, along
/// which lie each sum and what rounding took from it.
Array compensated_sums(const ConstView& terms, int summed);

}  // namespace breakeven
