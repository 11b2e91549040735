#include "measure/load.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <numeric>
#include <sstream>
#include <utility>

#include "core/threads.hpp"

namespace breakeven::measure {
namespace {

/// A desktop at rest, and the system's own work, stay below this.
double tolerated_share() { return greater(0.12, 0.4 / usable_cores()); }

/// That our cores have spent on anything but this process and its children, steal included.
double others_seconds() {
  double ticks = 0;
  std::ifstream counts("/proc/stat");
  for (std::string line; std::getline(counts, line) && line.starts_with("cpu");) {
    if (line[3] == ' ') continue;
    std::istringstream fields(line.substr(3));
    int core = 0;
    std::array<double, 8> spent{};
    fields >> core;
    for (double& each : spent) fields >> each;
    const auto [user, nice, system, idle, waiting, interrupts, deferred, steal] = spent;
    if (CPU_ISSET(core, &allowed_cores())) ticks += user + nice + system + steal;
  }
  double seconds = ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
  for (const int who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    for (const timeval& time : {usage.ru_utime, usage.ru_stime})
      seconds -= static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  }
  return seconds;
}

/// Of the time for which all our threads want to run.
double lost_share(double window) {
  constexpr double longest_interrupt = 3e-4;
  std::vector<double> lost(thread_count());
  const Stopwatch clock;
  parallel_team(thread_count(), [&](int member) {
    for (double last = 0; last < window;) {
      const double now = lesser(window, clock.seconds());
      if (now - last > longest_interrupt) lost[member] += now - last;
      last = now;
    }
  });
  return std::reduce(lost.begin(), lost.end()) / window / static_cast<double>(lost.size());
}

/// A scheduler lets a thread that has slept run on for a while, and a passing disturbance must not
/// count. So a loss is looked at again, for longer.
double lasting_lost_share() {
  double least = 1;
  for (const double window : {0.02, 0.05, 0.1}) {
    const double lost = lost_share(window);
    if (lost < tolerated_share() / 2) return 0;
    least = window == 0.02 ? 1 : lesser(least, lost);
  }
  return least;
}

}  // namespace

LoadWatch::LoadWatch() : others_seconds_(others_seconds()), lost_at_start_(lasting_lost_share()) {}

bool LoadWatch::was_busy() const { return lost_at_start_ > tolerated_share(); }

double LoadWatch::take() {
  // The counts advance in hundredths of a second.
  constexpr double shortest_count = 0.3;
  const double lost = lasting_lost_share();
  double share = greater(lost, std::exchange(lost_at_start_, lost));
  const double seconds = std::exchange(clock_, {}).seconds();
  const double before = std::exchange(others_seconds_, others_seconds());
  // Under a quota there are more cores than we can use, and others may have those.
  const double spare = CPU_COUNT(&allowed_cores()) - usable_cores();
  if (seconds > shortest_count)
    share = greater(share, ((others_seconds_ - before) / seconds - spare) / usable_cores());
  return share > tolerated_share() ? lesser(share, 0.99) : 0;
}

std::string busy_sentence(double cpu_share, double gpu_share) {
  const bool is_gpu_busy = gpu_share > 0.15;
  if (cpu_share == 0 && !is_gpu_busy) return "";
  std::string taken = cpu_share == 0 ? "" : fmt::format("{:.0f}% of its cores", 100 * cpu_share);
  if (is_gpu_busy)
    taken += fmt::format("{}{:.0f}% of its GPU", taken.empty() ? "" : " and ", 100 * gpu_share);
  return fmt::format(
      " The machine was busy: other work took {}, so a quiet one may give another answer.", taken);
}

}  // namespace breakeven::measure
