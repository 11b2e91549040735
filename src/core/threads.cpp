#include "core/threads.hpp"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <fstream>

#include "core/seating.hpp"

namespace breakeven {
namespace {

std::atomic<bool> forked = false;

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int count_usable_cores() {
  cpu_set_t allowed;
  int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                  : omp_get_num_procs();
  int64_t quota = 0;
  int64_t period = 0;
  if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0) {
    cores = static_cast<int>(lesser<int64_t>(cores, ceil_div(quota, period)));
  }
  return greater(cores, 1);
}

/// Keeps the first exception. Its atomics repeat OpenMP's ordering, which ThreadSanitizer cannot
/// see.
class Team {
 public:
  void start() { started_.store(true, std::memory_order_release); }

  void work(void (*call)(const void*, int), const void* body, int member) {
    static_cast<void>(started_.load(std::memory_order_acquire));
    try {
      call(body, member);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    finished_.fetch_add(1, std::memory_order_release);
  }

  void finish() {
    static_cast<void>(finished_.load(std::memory_order_acquire));
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::atomic<bool> started_ = false;
  std::atomic<int> finished_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

}  // namespace

int usable_cores() {
  static const int cores = count_usable_cores();
  return cores;
}

int thread_count() {
  // GNU OpenMP's pool does not survive a fork: a child that used it would hang.
  if (forked) return 1;
  static const bool chosen_by_user = std::getenv("OMP_NUM_THREADS") != nullptr;
  const int wanted = omp_get_max_threads();
  return chosen_by_user ? wanted : lesser(wanted, usable_cores());
}

bool is_forked_child() { return forked; }

ThreadLimit::ThreadLimit(int threads) : previous_(omp_get_max_threads()) {
  omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

[[gnu::no_sanitize_thread]] void detail::run_team(int threads, void (*call)(const void*, int),
                                                  const void* body) {
  seat_threads();
  Team team;
  team.start();
  // Always the whole pool: GNU OpenMP ends and restarts threads whenever a team's size changes.
#pragma omp parallel for schedule(static, 1) num_threads(thread_count())
  for (int member = 0; member < threads; ++member) team.work(call, body, member);
  team.finish();
}

}  // namespace breakeven
