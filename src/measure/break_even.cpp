#include "measure/break_even.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ranges>

#include "core/units.hpp"
#include "measure/comparison.hpp"

namespace breakeven::measure {
namespace {

const Record* leader(std::span<const Record> records, Scope scope) {
  return fastest(records, [&](const Record& record) {
    return is_on_gpu(scope) ? record.scope == scope : !is_on_gpu(record.scope);
  });
}

class Sweeper {
 public:
  Sweeper(Lab& lab, const Sweep& sweep, double seconds)
      : lab_(lab), sweep_(sweep), seconds_(seconds) {}

  void climb(std::span<const Record> job) {
    double growth = 4;
    double previous = 0;
    for (int64_t size = sweep_.first; size <= sweep_.last; size *= sweep_.factor) {
      const double taken = measure(size);
      const double slowest = std::ranges::max(records_[size], {}, [](const Record& record) {
                               return record.seconds.median;
                             }).seconds.median;
      if (previous > 0) growth = std::clamp(slowest / previous, 4.0, 8.0);
      previous = slowest;
      const auto is_settled = [&](Scope scope) {
        return located(scope).high != 0 && located(scope).high < size;
      };
      if (lab_.has_gpu_side() && std::ranges::all_of(starting_points, is_settled)) return;
      // Each size is repeated for a fixed time, and only the rest of its cost grows.
      const double next = growth * greater(taken - each(), slowest);
      const bool is_late = clock_.seconds() + next > 0.8 * seconds_;
      const bool is_overdue = next > 0.03 && next > lesser(lab_.budget().left_at_most(),
                                                           seconds_ + 1 - clock_.seconds());
      is_cut_short_ = is_late && size * sweep_.factor <= sweep_.last;
      if (is_late && records_.size() >= 3 && (is_overdue || !has_crossing_ahead(size, job))) return;
    }
  }

  /// Halves each range twice, as far as time allows.
  void narrow() {
    for (int round = 0; round < 2; ++round) {
      for (const Scope scope : starting_points) {
        const BreakEven range = located(scope);
        if (range.low == 0 || range.high == 0) continue;
        if (clock_.seconds() + taken_.at(range.high) / 2 > seconds_) continue;
        const auto middle = std::llround(
            std::sqrt(static_cast<double>(range.low) * static_cast<double>(range.high)));
        if (!records_.contains(middle)) measure(middle);
      }
    }
  }

  void report(Section& section) const {
    Group group{Group::Kind::sweep, "Time against size"};
    for (const auto& [size, records] : records_)
      group.records.insert(group.records.end(), records.begin(), records.end());
    section.groups.push_back(std::move(group));
    section.size_unit = sweep_.unit;
    for (const Scope scope : starting_points) {
      if (race(scope).empty()) continue;
      BreakEven& found = section.break_evens.emplace_back(located(scope));
      found.scope = scope;
      found.predicted = !lab_.gpu();
      found.text = describe(found);
    }
  }

 private:
  double each() const { return seconds_ / 32; }

  double measure(int64_t size) {
    const Stopwatch clock;
    records_[size] = compare_variants(lab_, sweep_.workload_at(size), each(), Detail::contenders);
    for (Record& record : records_[size]) record.size = size;
    return taken_[size] = clock.seconds();
  }

  const Record* at(int64_t size, Scope scope) const { return leader(records_.at(size), scope); }

  /// Where the GPU won a job that is larger than `size`, to stop would contradict that.
  bool has_crossing_ahead(int64_t size, std::span<const Record> job) const {
    const Record* reached = at(size, Scope::all_cores);
    const Record* cpu = leader(job, Scope::all_cores);
    if (reached == nullptr || cpu == nullptr || reached->seconds.median >= cpu->seconds.median)
      return false;
    return std::ranges::any_of(starting_points, [&](Scope scope) {
      const Record* gpu = leader(job, scope);
      return gpu != nullptr && beats(*gpu, *cpu) && located(scope).high == 0;
    });
  }

  Race race(Scope scope) const {
    Race times;
    for (const int64_t size : std::views::keys(records_)) {
      const Record* cpu = at(size, Scope::all_cores);
      const Record* gpu = at(size, scope);
      if (cpu != nullptr && gpu != nullptr) times[size] = {plausible(*cpu), plausible(*gpu)};
    }
    return times;
  }

  BreakEven located(Scope scope) const { return locate(race(scope)); }

  std::string describe(const BreakEven& found) const {
    const Race times = race(found.scope);
    const auto sized = [&](int64_t size) {
      return fmt::format("{} {}", format_count(size), sweep_.unit);
    };
    if (found.high != 0 && found.low == 0)
      return fmt::format("from {} or fewer", sized(found.high));
    if (found.high != 0)
      return fmt::format("from between {} and {}", format_count(found.low), sized(found.high));

    const auto& [size, last] = *times.rbegin();
    const auto& [cpu, gpu] = last;
    const Record* resident = at(size, Scope::resident);
    const double copies = resident == nullptr ? 0 : gpu.median - resident->seconds.median;
    const std::string never =
        fmt::format("{} up to {}{}", is_cut_short_ || !is_faster(cpu, gpu) ? "not" : "never,",
                    sized(size), is_cut_short_ ? ", where the budget ended" : "");
    if (!is_faster(cpu, gpu)) return fmt::format("{}: there it is too close to call", never);
    if (copies > cpu.median) {
      return fmt::format("{}: the copies alone take {}, and the CPU's whole job {}", never,
                         format_seconds(copies), format_seconds(cpu.median));
    }
    return fmt::format("{}: there the GPU takes {}, and the CPU {}", never,
                       format_seconds(gpu.median), format_seconds(cpu.median));
  }

  Lab& lab_;
  const Sweep& sweep_;
  double seconds_;
  Stopwatch clock_;
  bool is_cut_short_ = false;
  std::map<int64_t, double> taken_;
  std::map<int64_t, std::vector<Record>> records_;
};

}  // namespace

BreakEven locate(const Race& race) {
  BreakEven found;
  bool always_won = true;
  for (const auto& [size, times] : std::views::reverse(race)) {
    always_won = always_won && is_faster(times.second, times.first);
    if (always_won) found.high = size;
    if (is_faster(times.first, times.second)) {
      found.low = size;
      break;
    }
  }
  return found;
}

void find_break_evens(Lab& lab, const Sweep& sweep, std::span<const Record> job, double seconds,
                      Section& section) {
  if (sweep.first > sweep.last) return;
  Sweeper sweeper(lab, sweep, seconds);
  sweeper.climb(job);
  sweeper.narrow();
  sweeper.report(section);
}

}  // namespace breakeven::measure
