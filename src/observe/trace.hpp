// Where an observed program's time went, and what would save most.
#pragma once

#include <breakeven/report.hpp>

#include "observe/observation.hpp"

namespace breakeven::observing {

/// As measured on this machine.
struct Prices {
  double pinned_copy = 0;  ///< bytes per second
  double pinning = 0;      ///< likewise
  double launch = 0;       ///< seconds
};

/// The largest first.
std::vector<Saving> savings_of(const Observation& observation, const Prices& prices);

/// For how long at least one event of these kinds goes on.
double busy_seconds(const Observation& observation, std::span<const Event::Kind> kinds);

/// A row for each of the longest, and one for all the others.
Group kernel_shares(const Observation& observation);

Section trace_of(const Observation& observation, const Prices& prices);

}  // namespace breakeven::observing
