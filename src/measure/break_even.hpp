// Finds the size from which the GPU wins.
#pragma once

#include <map>

#include "measure/lab.hpp"
#include "measure/workload.hpp"

namespace breakeven::measure {

inline constexpr std::array starting_points = {Scope::resident, Scope::pinned, Scope::ordinary};

struct Sweep {
  int64_t first = 0;
  int64_t last = 0;
  int64_t factor = 2;
  std::string unit;  ///< such as "elements"
  std::function<Workload(int64_t size)> workload_at;
};

/// The CPU's time and the GPU's, by size.
using Race = std::map<int64_t, std::pair<Estimate, Estimate>>;

/// From the last size at which the CPU clearly wins, to the first from which the GPU always does.
BreakEven locate(const Race& race);

/// Adds the sweep's records and the break-evens to a section. `job` is the comparison at the
/// size that the user asked about.
void find_break_evens(Lab& lab, const Sweep& sweep, std::span<const Record> job, double seconds,
                      Section& section);

}  // namespace breakeven::measure
