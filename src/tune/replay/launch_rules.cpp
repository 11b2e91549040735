#include "tune/replay/launch_rules.hpp"

#include "tune/search/space.hpp"

namespace breakeven::tuning {
namespace {

using enum LaunchRules::Follow;
using Block = std::array<int64_t, 3>;
using Trial = LaunchRules::Trial;

constexpr int64_t warp = 32;

/// Halving is tried where it can be, since a block that is too large tends to crash.
LaunchRules::Follow follow_along(const cuda::Geometry& original, int axis,
                                 const Trial& seconds_of) {
  const bool halves = original.block[axis] > 1 && original.threads() >= 2 * warp;
  Block block = original.block;
  block[axis] = halves ? block[axis] / 2 : block[axis] * 2;
  // A launch with threads to spare proves less, so the one with the fewest goes first.
  for (const auto follow :
       halves ? std::array{kept, own_axis, first_axis} : std::array{own_axis, first_axis, kept}) {
    LaunchRules rules{original};
    rules.follows[axis] = follow;
    if (follow == first_axis && axis == 0) continue;
    if (seconds_of(rules.with_block(block)) > 0) return follow;
  }
  return fixed;
}

}  // namespace

LaunchRules LaunchRules::find(const cuda::Geometry& original, int multiprocessors,
                              const Trial& seconds_of) {
  LaunchRules rules{original};
  for (int axis = 0; axis < 3; ++axis) {
    if (original.block[axis] > 1 || (axis == 0 && original.threads() == 1))
      rules.follows[axis] = follow_along(original, axis, seconds_of);
  }
  if (rules.is_block_fixed() && original.block[0] > 1 && original.block[1] > 1) {
    const LaunchRules together{original, {own_axis, own_axis, fixed}, true};
    if (seconds_of(together.with_block(
            {original.block[0] / 2, original.block[1] / 2, original.block[2]})) > 0)
      rules = together;
  }
  cuda::Geometry other = original;
  const bool shrinks = original.grid[0] >= 2 * warp;
  other.grid[0] = shrinks ? original.grid[0] / 8 : 2 * multiprocessors;
  // More blocks also give the right result where they are idle, or all do the same work.
  const double seconds = seconds_of(other);
  rules.strides = seconds > 0 && (shrinks || seconds < 0.7 * seconds_of(original));
  return rules;
}

cuda::Geometry LaunchRules::with_block(const Block& block) const {
  cuda::Geometry geometry{original.grid, block, original.shared_bytes};
  for (int axis = 0; axis < 3; ++axis) {
    if (follows[axis] != own_axis && follows[axis] != first_axis) continue;
    int64_t& blocks = geometry.grid[follows[axis] == own_axis ? axis : 0];
    blocks = ceil_div(blocks * original.block[axis], block[axis]);
  }
  // It may be so much for each thread. If it is not, more does no harm.
  if (geometry.threads() > original.threads())
    geometry.shared_bytes =
        ceil_div(original.shared_bytes * geometry.threads(), original.threads());
  return geometry;
}

std::vector<cuda::Geometry> LaunchRules::candidates(int multiprocessors) const {
  Block pattern = original.block;
  for (int axis = 0; axis < 3; ++axis) pattern[axis] = follows[axis] == fixed ? pattern[axis] : 0;
  std::vector<Block> blocks = blocks_like(pattern);
  if (keeps_proportions) {
    std::erase_if(blocks, [&](const Block& block) {
      return block[0] * original.block[1] != block[1] * original.block[0];
    });
  }
  std::vector<cuda::Geometry> all;
  // Where the grid is free it matters most, and the likeliest blocks are enough to find it.
  for (size_t i = 0; strides && i < lesser<size_t>(blocks.size(), 5); ++i) {
    for (const int each : {8, 32, 4, 16, 2, 128, 1, 512})
      all.emplace_back(with_block(blocks[i])).grid[0] = each * multiprocessors;
  }
  for (const Block& block : blocks) all.push_back(with_block(block));
  return all;
}

std::string LaunchRules::describe() const {
  if (strides) return "its grid need not cover the data";
  return std::ranges::count(follows, own_axis) + std::ranges::count(follows, first_axis) > 0
             ? "as many threads in all as before"
             : "the grid as before";
}

}  // namespace breakeven::tuning
