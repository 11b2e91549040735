#include "measure/statistics.hpp"

#include <algorithm>
#include <cmath>
#include "core/portable.hpp"

namespace breakeven::measure {
namespace {

/// As CUDA documents it for events.
constexpr double timer_resolution = 0.5e-6;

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
  const double median = (samples[(count - 1) / 2] + samples[count / 2]) / 2;
  // Whatever disturbs a run only slows it, so the lower half shows the undisturbed spread.
  const double limit =
      greater(1.25 * median + timer_resolution, median + 10 * (median - samples[count / 4]));
  const auto disturbed = static_cast<int>(samples.end() - std::ranges::upper_bound(samples, limit));
  return {median, samples[dropped], samples[count - 1 - dropped], count, disturbed};
}

Estimate estimate(const std::vector<Sample>& samples) {
  const auto throttled = std::ranges::count_if(samples, &Sample::is_throttled);
  std::vector<double> kept;
  for (const Sample& sample : samples) {
    if (!sample.is_throttled || 2 * throttled > std::ssize(samples)) kept.push_back(sample.seconds);
  }
  Estimate result = estimate(kept);
  result.samples = static_cast<int>(samples.size());
  result.throttled = static_cast<int>(throttled);
  return result;
}

bool is_faster(const Estimate& a, const Estimate& b) {
  return b.low - a.high > greater(timer_resolution, 0.01 * a.median);
}

bool is_clear_loser(const Estimate& candidate, const Estimate& best) {
  // A short run may be slowed many times over by one interruption, and a long one hardly.
  const bool is_trusted = candidate.samples >= 3 || candidate.low > 2e-3;
  return is_trusted && is_faster(best.times(candidate.samples >= 3 ? 1.05 : 1.15), candidate);
}

bool StoppingRule::is_met(const Estimate& so_far, double spent_seconds) const {
  if (so_far.samples == 0) return false;
  if (spent_seconds >= budget_seconds || so_far.samples >= most_samples) return true;
  if (so_far.samples < least_samples || spent_seconds < least_seconds) return false;
  return so_far.high - so_far.low <= relative_width * so_far.median;
}

}  // namespace breakeven::measure
