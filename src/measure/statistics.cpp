#include "measure/statistics.hpp"

#include <algorithm>
#include <cmath>

namespace breakeven::measure {
namespace {

/// How many of the smallest samples, and of the largest, lie outside the interval.
int outside(int count) {
  // The number of samples under the true median is binomial with p = 1/2.
  double log_term = -count * std::log(2.0);
  double tail = std::exp(log_term);
  int dropped = 0;
  for (; dropped < count / 2; ++dropped) {
    log_term += std::log(static_cast<double>(count - dropped) / (dropped + 1));
    tail += std::exp(log_term);
    if (tail > 0.025) break;
  }
  return dropped;
}

}  // namespace

Estimate estimate(std::vector<double> samples) {
  if (samples.empty()) return {};
  std::ranges::sort(samples);
  const auto count = static_cast<int>(samples.size());
  const int dropped = outside(count);
  return {(samples[(count - 1) / 2] + samples[count / 2]) / 2, samples[dropped],
          samples[count - 1 - dropped], count};
}

bool StoppingRule::is_met(const std::vector<double>& samples, double spent_seconds) const {
  if (samples.empty()) return false;
  if (spent_seconds >= budget_seconds || std::ssize(samples) >= most_samples) return true;
  if (std::ssize(samples) < least_samples) return false;
  const Estimate so_far = estimate(samples);
  return so_far.high - so_far.low <= relative_width * so_far.median;
}

}  // namespace breakeven::measure
