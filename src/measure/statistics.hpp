#pragma once

#include <vector>

namespace breakeven::measure {

/// A median, with an interval that holds the true median 95% of the time.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
  int samples = 0;
};

/// The interval is from order statistics, so it assumes no distribution. With fewer than six
/// samples it is their whole range.
Estimate estimate(std::vector<double> samples);

/// When to stop repeating a measurement.
struct StoppingRule {
  double budget_seconds = 1;
  double relative_width = 0.02;
  int least_samples = 6;
  int most_samples = 1000;

  bool is_met(const std::vector<double>& samples, double spent_seconds) const;
};

}  // namespace breakeven::measure
