#include "core/tiling.hpp"

namespace breakeven {

Dims cut_to(Dims extents, const Dims& strides, int64_t most) {
  // Pieces that start on such a multiple stay aligned for the widest accesses.
  constexpr int64_t quantum = 64;
  int64_t count = element_count({extents.begin(), extents.begin() + strides.size()});
  for (const int64_t axis : axes_by_stride(strides)) {
    if (count <= most) break;
    int64_t& extent = extents[static_cast<int>(axis)];
    const int64_t rest = count / extent;
    extent = greater<int64_t>(1, most / rest);
    if (extent > quantum) extent -= extent % quantum;
    count = rest * extent;
  }
  return extents;
}

Tiling::Tiling(const Dims& shape, const Dims& piece) : piece_(piece) {
  for (int axis = 0; axis < shape.size(); ++axis) {
    counts_.push_back(shape[axis] == 0 ? 1 : ceil_div(shape[axis], piece[axis]));
  }
}

Dims Tiling::origin(int64_t number) const {
  Dims index = unravel(number, counts_);
  for (int axis = 0; axis < index.size(); ++axis) index[axis] *= piece_[axis];
  return index;
}

}  // namespace breakeven
