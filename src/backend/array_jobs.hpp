// The jobs of add and sum, as both back ends take them.
#pragma once

#include "core/loop.hpp"
#include "numeric/adding.hpp"
#include "numeric/summing.hpp"

namespace breakeven {

/// out = a + b, all of one shape. An entry that overflows is reported, and stored wrapped. `out`
/// may be an operand. Where b is one element repeated, it may lie on the host for any back end.
struct AddJob {
  ConstView a;
  ConstView b;
  View out;
  bool checked = false;
  bool subtracts = false;    ///< integers only, unchecked
  int64_t first_number = 0;  ///< entries are numbered on from here, in the order of out's memory

  Loop<3> loop() const { return {out.shape, {&out.strides, &a.strides, &b.strides}}; }

  /// Whether operands that are cast to the result's type would not do. An Addend takes any b.
  bool needs_exact_adder(bool b_is_addend) const {
    const auto survives_cast = [&](DType type) {
      return !checked || type == out.dtype || range_of(out.dtype).contains(range_of(type));
    };
    return !survives_cast(a.dtype) || (!b_is_addend && !survives_cast(b.dtype));
  }

  ExactAdder exact_adder() const { return {out.dtype, range_of(out.dtype)}; }
};

inline bool is_constant(const ConstView& view) {
  return std::ranges::all_of(view.strides, [](int64_t stride) { return stride == 0; });
}

/// Sums over at most max_partial_terms terms each.
struct SumJob {
  const void* terms;
  DType dtype;
  Loop<3> kept;  ///< the sums: their numbers, their first terms, their places in the result
  Loop<1> reduced;
  SumEpilogue epilogue;

  int64_t sums() const { return element_count(kept.shape); }
  int64_t depth() const { return element_count(reduced.shape); }

  /// Whether one sum's terms lie closer together than neighbouring sums do.
  bool is_along_terms() const {
    return sums() == 1 || (depth() > 1 && magnitude(reduced.step(0)) <= magnitude(kept.step(1)));
  }
};

}  // namespace breakeven
