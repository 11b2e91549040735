// Threads come from OpenMP, so that oneDNN, OpenBLAS and our own loops share one pool.
#pragma once

#include <type_traits>

#include "core/portable.hpp"

namespace breakeven {

/// The cores that this process may use, given its affinity and its container's quota.
int usable_cores();

/// The threads that a parallel loop may use.
int thread_count();

/// Whether this process was forked from one that had loaded breakeven.
bool is_forked_child();

/// While it lives, the libraries that this thread calls use at most `threads`.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
};

namespace detail {
void run_team(int threads, void (*call)(const void* body, int member), const void* body);
}

/// Calls body(member) for each member of a team, in parallel. The first exception is rethrown.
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
