#include "core/threads.hpp"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <fstream>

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

void detail::run_team(int threads, void (*call)(const void*, int), const void* body) {
  std::exception_ptr failure;
  // Always the whole pool: GNU OpenMP ends and restarts threads whenever a team's size changes.
#pragma omp parallel for schedule(static, 1) num_threads(thread_count())
  for (int member = 0; member < threads; ++member) {
    try {
      call(body, member);
    } catch (...) {
#pragma omp critical(breakeven_failure)
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace breakeven
