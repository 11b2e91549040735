// Any one of the operations with its operands, for the code that treats them all alike.
#pragma once

#include <breakeven/operations.hpp>
#include <vector>
#include "core/op.hpp"
#include "plan/rates.hpp"

namespace breakeven {

struct Call {
  Op op = Op::add;
  std::vector<ConstView> arrays;
  Scalar by = 1;  ///< for increment
  Axes axes;      ///< for sum
  Options options;

  ResultSpec result() const;

  /// Increment is in place where `out` is its array.
  void run(const View& out) const;

  Explanation explain() const;

  /// Seconds at these rates, with the data in place. The arrays must lie on the host.
  double predict(const Rates& rates) const;
};

}  // namespace breakeven
