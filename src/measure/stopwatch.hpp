#pragma once

#include <chrono>

#include "measure/statistics.hpp"

namespace breakeven::measure {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

template <class Work>
double seconds_for(const Work& work) {
  const Stopwatch stopwatch;
  work();
  return stopwatch.seconds();
}

/// Repeats work that is complete when it returns, until the rule is met. The first run warms up,
/// and counts only if it spends the whole budget.
template <class Work>
Estimate time_repeatedly(const StoppingRule& rule, const Work& work) {
  const Stopwatch spent;
  const double first = seconds_for(work);
  if (first >= rule.budget_seconds) return estimate(std::vector{first});
  std::vector<double> samples;
  while (!rule.is_met(estimate(samples), spent.seconds())) samples.push_back(seconds_for(work));
  return estimate(samples);
}

}  // namespace breakeven::measure
