#include "core/seating.hpp"

#include <omp.h>
#include <sched.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>

#include "core/threads.hpp"

namespace breakeven {
namespace {

class Seats {
 public:
  bool take(int core) { return core < 0 || core >= CPU_SETSIZE || !taken_[core].exchange(true); }

  /// Moves this thread to a core that no other has taken, and leaves it free to move again.
  void take_another() {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (!CPU_ISSET(core, &allowed) || !take(core)) continue;
      cpu_set_t only{};
      CPU_SET(core, &only);
      sched_setaffinity(0, sizeof only, &only);
      sched_setaffinity(0, sizeof allowed, &allowed);
      return;
    }
  }

 private:
  std::array<std::atomic<bool>, CPU_SETSIZE> taken_{};
};

}  // namespace

void seat_threads() {
  using Clock = std::chrono::steady_clock;
  thread_local Clock::time_point next;
  static const bool is_users_affair = std::getenv("OMP_WAIT_POLICY") != nullptr;
  if (is_users_affair || Clock::now() < next || thread_count() == 1) return;
  next = Clock::time_point::max();  // the team below calls this too
  Seats seats;
  seats.take(sched_getcpu());
  std::atomic<int> seated = 0;
  parallel_team(thread_count(), [&](int member) {
    // OpenMP may grant fewer threads than there are members.
    if (member != omp_get_thread_num()) return;
    if (member != 0 && !seats.take(sched_getcpu())) seats.take_another();
    ++seated;
    // A thread that is missing may be waiting for this very core.
    while (seated < omp_get_num_threads()) sched_yield();
  });
  next = Clock::now() + std::chrono::milliseconds(1);
}

}  // namespace breakeven
