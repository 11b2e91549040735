// Cuts an array of any rank into pieces of bounded size.
#pragma once

#include "core/shape.hpp"

namespace breakeven {

/// Shortens axes, those with the longest strides first, until at most `most` elements remain.
/// Only the first strides.size() axes count.
Dims cut_to(Dims extents, const Dims& strides, int64_t most);

/// The pieces of one shape, numbered in C order. An empty shape has one piece.
class Tiling {
 public:
  Tiling(const Dims& shape, const Dims& piece);

  int64_t count() const { return element_count(counts_); }

  /// The index of a piece's first element.
  Dims origin(int64_t number) const;

  /// A piece of a view that has this shape, or its leading axes.
  template <class Void>
  BasicView<Void> part(BasicView<Void> view, const Dims& origin) const {
    for (int axis = 0; axis < view.shape.size(); ++axis) {
      view = slice(view, axis, origin[axis], piece_[axis]);
    }
    return view;
  }

 private:
  Dims piece_;
  Dims counts_;
};

}  // namespace breakeven
