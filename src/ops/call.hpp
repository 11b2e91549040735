// Any one of the operations with its operands, for the code that treats them all alike.
#pragma once

#include <breakeven/operations.hpp>
#include <vector>

namespace breakeven {

enum class Op : std::uint8_t { add, increment, sum, matmul };

const char* name_of(Op op);

/// Throws ValueError.
Op parse_op(std::string_view name);

/// How many arrays an operation takes. The step of increment is not one of them.
constexpr int array_count(Op op) { return op == Op::add || op == Op::matmul ? 2 : 1; }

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
};

}  // namespace breakeven
