// Every operation returns when its result is ready, and may be called from many threads at once.
// One that throws leaves its inputs as they were; a separate `out` is then unspecified.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/options.hpp>
#include <breakeven/scalar.hpp>

namespace breakeven {

/// The shape and type of a result, and where its operands would have it lie.
struct ResultSpec {
  Dims shape;
  DType dtype = DType::float64;
  Location location;
  bool is_column_major = false;  ///< the operands are, so such an `out` is filled fastest
};

/// The axes of a sum.
struct Axes {
  std::optional<Dims> summed =
      std::nullopt;       ///< by default all; a negative one counts from the end
  bool keepdims = false;  ///< they stay in the result, with length 1
};

/// a + b, by NumPy's rules for shapes and types. `out` may overlap an operand.
void add(const ConstView& a, const ConstView& b, const View& out, const Options& options = {});
Array add(const ConstView& a, const ConstView& b, const Options& options = {});
Array add(const ConstView& a, Scalar b, const Options& options = {});
ResultSpec add_result(const ConstView& a, const ConstView& b, const Options& options = {});
Explanation explain_add(const ConstView& a, const ConstView& b, const Options& options = {});

/// a += by. It finishes before it polls, and leaves `a` as it was if it throws.
void increment(const View& a, Scalar by = 1, const Options& options = {});

/// The sum over some axes. As in NumPy, bools and integers give 64-bit integers by default.
void sum(const ConstView& a, const Axes& axes, const View& out, const Options& options = {});
Array sum(const ConstView& a, const Axes& axes = {}, const Options& options = {});
ResultSpec sum_result(const ConstView& a, const Axes& axes = {}, const Options& options = {});
Explanation explain_sum(const ConstView& a, const Axes& axes = {}, const Options& options = {});

/// Checks the operands of a product and describes its result.
ResultSpec matmul_result(const ConstView& a, const ConstView& b, const Options& options = {});

/// The matrix product, by NumPy's rules for shapes and types. `out` may overlap an operand.
void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options = {});
Array matmul(const ConstView& a, const ConstView& b, const Options& options = {});

/// What matmul would do. It reads the operands but multiplies nothing.
Explanation explain_matmul(const ConstView& a, const ConstView& b, const Options& options = {});

/// Copies between arrays of one shape and type, wherever they lie. They must not overlap.
void copy(const ConstView& from, const View& to);

}  // namespace breakeven
