// Every operation returns when its result is ready, and may be called from many threads at once.
// One that throws leaves its inputs as they were; a separate `out` is then unspecified.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/options.hpp>

namespace breakeven {

/// The shape and type of a result, and where its operands would have it lie.
struct ResultSpec {
  Dims shape;
  DType dtype = DType::float64;
  Location location;
};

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
