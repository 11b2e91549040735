// When Strassen's rule pays. Its sums fill the type, so it suits integers that fill it already.
#pragma once

#include "plan/product_plan.hpp"

namespace breakeven {

struct StrassenPlan {
  int steps = 0;
  double seconds = 0;
};

/// Whether the rule is exact for this plan's product: all arithmetic may wrap at one width.
bool allows_strassen(const ProductTask& task, const ProductPlan& plan);

/// The scratch of one step.
int64_t strassen_bytes(const Extents& size, DType type);

/// The best number of steps, against running `plan` as it is.
StrassenPlan plan_strassen(const ProductTask& task, const ProductPlan& plan);

}  // namespace breakeven
