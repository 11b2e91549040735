// The time and scratch memory of a scheme, and the tiles that keep both in bounds.
#pragma once

#include "plan/product_plan.hpp"

namespace breakeven {

/// No tile should take longer, so that Ctrl-C is heard and a display's watchdog stays quiet.
constexpr double max_tile_seconds = 0.25;

/// Sets that form, if the kernel for the plan's planes can fuse it.
void choose_form(ProductPlan& plan, const ProductTask& task, PlaneForm form);

/// Sets the plan's kernel, tile, scratch and seconds. The tile is no larger than `most`. Where even
/// the smallest needs too much memory, the plan stays impossible.
void fit_tiles(ProductPlan& plan, const ProductTask& task, const Extents& most);

/// How many tiles lie along each axis.
inline Extents tile_counts(const Extents& size, const Extents& tile) {
  return {ceil_div(size.m, tile.m), greater<int64_t>(1, ceil_div(size.k, tile.k)),
          ceil_div(size.n, tile.n)};
}

}  // namespace breakeven
