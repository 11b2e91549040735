#include "core/threads.hpp"

#include <emmintrin.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

namespace breakeven {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to bridge the steps of one job, and soon over when another library's turn comes.
constexpr std::chrono::microseconds spin_time(500);

std::atomic<bool> forked = false;
thread_local bool is_member = false;

[[maybe_unused]] const int fork_watch = pthread_atfork(nullptr, nullptr, [] { forked = true; });

int pool_size() {
  static const int size = [] {
    const auto setting = [](const char* name, int otherwise) {
      const char* text = std::getenv(name);
      const int64_t count = text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
      return count > 0 ? static_cast<int>(lesser<int64_t>(count, CPU_SETSIZE)) : otherwise;
    };
    return lesser(setting("OMP_NUM_THREADS", usable_cores()), setting("OMP_THREAD_LIMIT", INT_MAX));
  }();
  return size;
}

/// One parallel loop. It keeps the first exception.
class Team {
 public:
  Team(void (*call)(const void*, int), const void* body) : call_(call), body_(body) {
    take_core(sched_getcpu());
  }

  void work(int member) {
    const bool was_member = std::exchange(is_member, true);
    try {
      call_(body_, member);
    } catch (...) {
      if (!has_failed_.exchange(true)) failure_ = std::current_exception();
    }
    is_member = was_member;
  }

  /// While another library's idle threads spin, as NumPy's do after a product, Linux wakes two of
  /// ours on one core. The second then moves, and stays free to move again.
  void find_own_core() {
    if (take_core(sched_getcpu())) return;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      if (!CPU_ISSET(core, &allowed_cores()) || !take_core(core)) continue;
      cpu_set_t only{};
      CPU_SET(core, &only);
      sched_setaffinity(0, sizeof only, &only);
      sched_setaffinity(0, sizeof only, &allowed_cores());
      return;
    }
  }

  void finish() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool take_core(int core) {
    if (core < 0 || core >= CPU_SETSIZE) return true;
    const uint64_t bit = uint64_t{1} << core % 64;
    return (cores_[core / 64].fetch_or(bit) & bit) == 0;
  }

  void (*call_)(const void*, int);
  const void* body_;
  std::array<std::atomic<uint64_t>, CPU_SETSIZE / 64> cores_{};
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;
};

/// A thread of the pool. An offer that it has not begun can be taken back, so no loop waits for a
/// thread that is asleep, or has no core.
class alignas(2 * cache_line) Worker {
 public:
  bool offer(Team& team, int member) {
    if (!change(idle, reserved)) return false;
    team_ = &team;
    member_ = member;
    announce(offered);
    return true;
  }

  /// The member that it was offered, if it has not begun.
  int take_back() {
    const int member = member_;
    return change(offered, idle) ? member : -1;
  }

  void collect() {
    await(done);
    state_.store(idle, std::memory_order_release);
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "breakeven");
    sched_setaffinity(0, sizeof(cpu_set_t), &allowed_cores());
    while (true) {
      const bool has_slept = await(offered);
      if (!change(offered, running)) continue;
      if (has_slept) team_->find_own_core();
      team_->work(member_);
      announce(done);
    }
  }

 private:
  enum State : uint32_t { idle, reserved, offered, running, done };  // NOLINT: a futex has 32 bits

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void announce(State state) {
    state_ = state;
    if (sleepers_ > 0) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, INT_MAX);
  }

  /// Spins, and then sleeps. Returns whether it slept.
  bool await(State wanted) {
    for (bool has_slept = false;; has_slept = true) {
      if (state_ == wanted) return has_slept;
      const Clock::time_point end = Clock::now() + spin_time;
      while (pool_size() <= usable_cores() && Clock::now() < end) {
        if (state_ == wanted) return has_slept;
        _mm_pause();
      }
      ++sleepers_;
      if (const State seen = state_; seen != wanted)
        syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, seen, nullptr);
      --sleepers_;
    }
  }

  std::atomic<State> state_ = idle;
  std::atomic<int> sleepers_ = 0;
  Team* team_ = nullptr;
  int member_ = 0;
};

std::vector<Worker>& workers() {
  static auto* const all = [] {
    auto* started = new std::vector<Worker>(pool_size() - 1);  // they outlive main
    // Signals are for the program's own threads. A fault is for the thread that caused it.
    sigset_t blocked;
    sigset_t previous;
    sigfillset(&blocked);
    for (const int fault : {SIGBUS, SIGFPE, SIGILL, SIGSEGV}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    try {
      for (Worker& worker : *started) std::thread([&worker] { worker.serve(); }).detach();
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): offers to them come back
    }
    pthread_sigmask(SIG_SETMASK, &previous, nullptr);
    return started;
  }();
  return *all;
}

}  // namespace

int thread_count() { return forked || is_member ? 1 : pool_size(); }

bool is_forked_child() { return forked; }

void detail::run_team(int members, void (*call)(const void*, int), const void* body) {
  Team team(call, body);
  std::array<Worker*, CPU_SETSIZE> helpers;
  int helper_count = 0;
  int next = 1;
  // Workers that serve another caller now may be free after each member that this thread does.
  for (int own = 0; own < members; own = next++) {
    for (int i = 0; next < members && i < thread_count() - 1; ++i) {
      if (!workers()[i].offer(team, next)) continue;
      helpers[helper_count++] = &workers()[i];
      ++next;
    }
    team.work(own);
  }
  // The last to be woken is the least likely to have begun.
  for (int i = helper_count - 1; i >= 0; --i) {
    const int member = helpers[i]->take_back();
    if (member < 0) continue;
    helpers[i] = nullptr;
    team.work(member);
  }
  for (int i = 0; i < helper_count; ++i) {
    if (helpers[i] != nullptr) helpers[i]->collect();
  }
  team.finish();
}

}  // namespace breakeven
