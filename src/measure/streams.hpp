// Whether streams pay, for a sum of two arrays that goes to the GPU and back.
#pragma once

#include "measure/problem.hpp"

namespace breakeven::measure {

struct StreamChoices {
  static constexpr int most_streams = 128;

  std::vector<int> counts = {1, 2, 4, 10};
  /// With none, every way is tried on the fewest and the most streams.
  std::optional<cuda::Wait> wait;
  /// Also the usual mistake, in which each stream uploads both inputs whole.
  bool shows_mistake = false;
};

/// Reads auto, spin, yield or block. Throws ValueError.
cuda::Wait parse_wait(std::string_view name);

/// Adds the table, the timeline and the verdict to a section.
void compare_streams(Lab& lab, const Problem& problem, const StreamChoices& choices, double seconds,
                     Section& section);

}  // namespace breakeven::measure
