// Verifies variants of a job, then times them in turns until each is known well enough.
#pragma once

#include <functional>
#include <span>

#include "measure/statistics.hpp"

namespace breakeven::measure {

struct Trial {
  Record record;
  std::function<Sample()> run;
  /// Untimed, before each run: restores what a run changes, and for a cold run empties the caches.
  std::function<void(bool is_cold)> prepare = [](bool) {};
  /// Before and after the first run. With no check it is a phase of another, or a reference.
  std::function<void()> poison = [] {};
  std::function<std::string()> check = nullptr;
  bool has_warm_runs = false;
  double share = 1;  ///< of the job that a run does
};

struct Schedule {
  double seconds = 1;
  bool drops_losers = false;  ///< only the winner and its ties need to be known well
  std::function<void()> poll = [] {};
  /// On a busy machine a short run fits between two interruptions, or waits out a whole turn of
  /// the scheduler. A sample is then the mean of runs that follow each other for many turns.
  bool is_busy = false;
};

/// Fills in each record. Every trial runs at least once, whatever the time.
void run_trials(std::span<Trial> trials, const Schedule& schedule);

/// Times work that is complete when it returns.
std::function<Sample()> by_stopwatch(std::function<void()> work);

/// A record's time, with an interval that also allows for what its samples cannot show.
Estimate plausible(const Record& record);

/// Whether `a` is faster than `b` by more than the errors of both.
bool beats(const Record& a, const Record& b);

/// Marks the fastest verified record as best, and those that it does not beat as tied.
void rank(std::span<Record> records);

/// The fastest right record for which `accepts` holds, or null.
const Record* fastest(std::span<const Record> records,
                      const std::function<bool(const Record&)>& accepts = nullptr);

}  // namespace breakeven::measure
