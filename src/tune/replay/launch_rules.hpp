// Which other blocks and grids a recorded launch allows, as found by trying a few.
#pragma once

#include "cuda/instruments.hpp"

namespace breakeven::tuning {

struct LaunchRules {
  /// What the grid must do when the block changes along an axis.
  enum class Follow : char { fixed, own_axis, first_axis, kept };

  cuda::Geometry original;
  std::array<Follow, 3> follows{};
  bool keeps_proportions = false;  ///< the block's axes can only change together
  bool strides = false;            ///< any number of blocks along x will do

  /// Gives a launch's seconds, or 0 where its result is not right.
  using Trial = std::function<double(const cuda::Geometry&)>;
  static LaunchRules find(const cuda::Geometry& original, int multiprocessors,
                          const Trial& seconds_of);

  bool is_block_fixed() const { return follows == std::array<Follow, 3>{}; }
  cuda::Geometry with_block(const std::array<int64_t, 3>& block) const;

  /// The likeliest first.
  std::vector<cuda::Geometry> candidates(int multiprocessors) const;

  /// For a comment after the launch.
  std::string describe() const;
};

}  // namespace breakeven::tuning
