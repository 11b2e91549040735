#pragma once

#include <breakeven/report.hpp>

namespace breakeven::measure {

struct Sample {
  double seconds = 0;
  bool is_throttled = false;
  double cpu_seconds = 0;
};

/// The interval is from order statistics, so it assumes no distribution. With fewer than six
/// samples it is their whole range.
Estimate estimate(std::vector<double> samples);

/// Leaves throttled samples out, unless they are the majority and so the card's usual state.
Estimate estimate(const std::vector<Sample>& samples);

/// Whether `a` is less than `b` by more than chance, the timers' resolution and drift between runs.
bool is_faster(const Estimate& a, const Estimate& b);

/// Whether more samples could not bring a candidate level with the best.
bool is_clear_loser(const Estimate& candidate, const Estimate& best);

/// When to stop repeating a measurement.
struct StoppingRule {
  double budget_seconds = 1;
  double relative_width = 0.02;
  int least_samples = 6;
  int most_samples = 1000;
  double least_seconds = 0;

  bool is_met(const Estimate& so_far, double spent_seconds) const;
};

}  // namespace breakeven::measure
