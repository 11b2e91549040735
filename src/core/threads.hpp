// One pool of threads, for our own loops and for OpenBLAS's work. It is not OpenMP's,
// whose runtime belongs to the whole process: its settings would bind, limit and stall our threads,
// and its idle ones would spin in the way of other libraries.
#pragma once

#include "core/cores.hpp"
#include "core/portable.hpp"

namespace breakeven {

/// The threads that a parallel loop may use: one inside another, or in a forked child.
int thread_count();

/// Whether this process was forked from one that had loaded breakeven.
bool is_forked_child();

namespace detail {
void run_team(int members, void (*call)(const void* body, int member), const void* body);
}

/// Calls body(member) for each member of a team, the first on this thread. One thread may take
/// several in turn, so none may wait for another. The first exception is rethrown.
template <class Body>
void parallel_team(int threads, const Body& body) {
  if (threads <= 1) {
    body(0);
    return;
  }
  detail::run_team(
      threads, [](const void* erased, int member) { (*static_cast<const Body*>(erased))(member); },
      &body);
}

/// The team size that gives every thread at least `grain` of `work`.
inline int threads_for(double work, double grain) {
  return work < 2 * grain ? 1 : static_cast<int>(lesser<double>(thread_count(), work / grain));
}

/// Calls body(first, last) on equal parts of [0, count), none shorter than `grain`.
template <class Body>
void parallel_ranges(int64_t count, int64_t grain, const Body& body) {
  const int threads = threads_for(static_cast<double>(count), static_cast<double>(grain));
  parallel_team(
      threads, [&](int member) { body(count * member / threads, count * (member + 1) / threads); });
}

}  // namespace breakeven
