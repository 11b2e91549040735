#pragma once

#include <breakeven/options.hpp>

#include "plan/product_plan.hpp"

namespace breakeven {

/// A plan with the grounds on which it was taken.
struct Decision {
  enum class Grounds : uint8_t {
    requested,  ///< the caller named the method
    types,      ///< a scan could not have paid, so only the types' ranges were used
    values,     ///< the operands were scanned
    guess,      ///< their ranges were guessed from a corner, and are verified on the way
  };

  ProductTask task;
  ProductPlan plan;
  Grounds grounds = Grounds::types;
  int strassen_steps = 0;  ///< steps of Strassen's rule, whose parts then have plans of their own
  GuardVerdict verdict;    ///< for floats whose values were scanned
  bool is_transposed = false;  ///< the engine computes B^T A^T, to write along the result's memory
};

/// Puts a decision into words, in the explanation's fields on the scheme.
void describe(const Decision& decision, Explanation& explanation);

}  // namespace breakeven
