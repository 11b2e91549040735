#include "measure/trials.hpp"

#include <ctime>
#include <random>

#include "core/portable.hpp"
#include "measure/stopwatch.hpp"

namespace breakeven::measure {
namespace {

constexpr int least_samples_of_a_part = 3;

struct Progress {
  Trial* trial;
  std::vector<Sample> cold;
  std::vector<Sample> warm;
  double spent = 0;

  /// Whatever the budget. An interval is worth a few milliseconds, and scaling multiplies an error.
  bool needs_more() const {
    return (std::ssize(cold) < StoppingRule().least_samples && spent < 3e-3) ||
           (trial->share < 1 && std::ssize(cold) < least_samples_of_a_part);
  }

  void take_sample(bool is_busy) {
    spent += seconds_for([&] {
      trial->prepare(true);
      cold.push_back(trial->run());
      if (is_busy && trial->record.scope != Scope::kernel) return average_with_more(cold.back());
      if (!trial->has_warm_runs || cold.back().seconds > 0.05) return;
      trial->prepare(false);
      warm.push_back(trial->run());
    });
    publish();
  }

  void average_with_more(Sample& sample) {
    constexpr double many_turns = 0.04;
    const Stopwatch clock;
    double runs = 1;
    for (const double first = sample.seconds; first + clock.seconds() < many_turns; ++runs) {
      trial->prepare(false);
      const Sample next = trial->run();
      sample.seconds += next.seconds;
      sample.cpu_seconds += next.cpu_seconds;
    }
    sample.seconds /= runs;
    sample.cpu_seconds /= runs;
  }

  void publish() {
    Record& record = trial->record;
    record.seconds = estimate(cold).times(1 / trial->share);
    record.warm = estimate(warm).times(1 / trial->share);
    double busy = 0;
    double waited = 0;
    for (const Sample& sample : cold) {
      busy += sample.cpu_seconds;
      waited += sample.seconds;
    }
    record.cpu_share = lesser(1.0, busy / waited);
  }

  /// The verified run, which also warms up. Returns whether it was right. Beside a run of
  /// `long_seconds`, what only a first run pays is too little to repeat it for.
  bool start(double long_seconds) {
    trial->poison();
    trial->prepare(true);
    const Sample first = trial->run();
    Record& record = trial->record;
    if (trial->check) record.fault = trial->check();
    record.verified = trial->check && record.fault.empty();
    record.predicted = trial->share < 1;
    if (record.fault.empty() && (first.seconds >= long_seconds || trial->share < 1)) {
      cold.push_back(first);
      spent = first.seconds;
      publish();
    }
    return record.fault.empty();
  }
};

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

}  // namespace

void run_trials(std::span<Trial> trials, const Schedule& schedule) {
  const Stopwatch clock;
  std::vector<Progress> active;
  for (Trial& trial : trials) {
    schedule.poll();
    if (Progress progress{&trial}; progress.start(std::clamp(schedule.seconds / 8, 0.15, 1.0)))
      active.push_back(std::move(progress));
  }
  // Most finish early, so each may take twice its share.
  const double each = 2 * (schedule.seconds - clock.seconds()) / static_cast<double>(active.size());
  const StoppingRule rule{
      .budget_seconds = each, .most_samples = 400, .least_seconds = lesser(0.01, each / 4)};
  std::mt19937 random(1);
  while (!active.empty()) {
    std::ranges::shuffle(active, random);
    for (Progress& progress : active) {
      schedule.poll();
      const Estimate& so_far = progress.trial->record.seconds;
      const double next = so_far.median * progress.trial->share;
      if (so_far.samples == 0 || progress.needs_more() ||
          (clock.seconds() + next < schedule.seconds && progress.spent + next < each)) {
        progress.take_sample(schedule.is_busy);
      } else {
        progress.spent = greater(each, 0.0);
      }
    }
    Estimate best = active[0].trial->record.seconds;
    for (const Trial& trial : trials) {
      if (trial.record.has_time() && trial.record.seconds.median < best.median)
        best = trial.record.seconds;
    }
    std::erase_if(active, [&](const Progress& progress) {
      const Estimate& so_far = progress.trial->record.seconds;
      return (!progress.needs_more() && rule.is_met(so_far, progress.spent)) ||
             (schedule.drops_losers && is_clear_loser(so_far, best));
    });
  }
}

std::function<Sample()> by_stopwatch(std::function<void()> work) {
  return [work = std::move(work)] {
    const double before = thread_seconds();
    const double seconds = seconds_for(work);
    return Sample{.seconds = seconds, .cpu_seconds = thread_seconds() - before};
  };
}

const Record* fastest(std::span<const Record> records,
                      const std::function<bool(const Record&)>& accepts) {
  const Record* best = nullptr;
  for (const Record& record : records) {
    if (!record.has_time() || (accepts && !accepts(record))) continue;
    if (best == nullptr || record.seconds.median < best->seconds.median) best = &record;
  }
  return best;
}

Estimate plausible(const Record& record) {
  Estimate wide = record.seconds;
  const double doubt = record.predicted ? 1.35 : (wide.samples == 1 || wide.samples == 2 ? 1.1 : 1);
  wide.low /= doubt;
  wide.high *= doubt;
  return wide;
}

bool beats(const Record& a, const Record& b) { return is_faster(plausible(a), plausible(b)); }

void rank(std::span<Record> records) {
  const Record* best = fastest(records, &Record::verified);
  for (Record& record : records) {
    record.rank = record.has_time() ? Rank::unverified : Rank::slower;
    if (record.has_time() && record.verified)
      record.rank = beats(*best, record) ? Rank::slower : Rank::tied;
    if (&record == best) record.rank = Rank::best;
  }
}

}  // namespace breakeven::measure
