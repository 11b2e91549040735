#include "measure/launches.hpp"

#include <cmath>

#include "measure/comparison.hpp"
#include "measure/textbook.hpp"
#include "measure/verdicts.hpp"

namespace breakeven::measure {

std::vector<TextbookLaunch> launches_for(const Problem& problem) {
  const Dims shape = problem.shape();
  const bool has_rows = shape.size() > 1 && shape.back() < element_count(shape);
  std::vector<TextbookLaunch> launches;
  for (int per_thread = 1; per_thread <= 8; per_thread *= 2) {
    for (int64_t threads = 32; threads <= 1024; threads *= 2) {
      for (int64_t y = 1; y <= (has_rows ? lesser<int64_t>(32, threads / 8) : 1); y *= 2)
        launches.push_back({threads / y, y, per_thread});
    }
  }
  std::ranges::stable_sort(launches, {}, [](const TextbookLaunch& launch) {
    return std::abs(std::log2(static_cast<double>(launch.x * launch.y) / 256)) +
           (launch.x < 16 ? 1 : 0);
  });
  return launches;
}

Group compare_launches(Lab& lab, const Problem& problem,
                       const std::vector<TextbookLaunch>& launches, double seconds) {
  constexpr size_t always_tried = 5;
  const Stopwatch clock;
  const Workload workload = workload_of(lab, problem);
  Stage stage(lab, workload);
  Group group{Group::Kind::launches, problem.title()};
  std::vector<Trial> trials;
  size_t affordable = launches.size();
  for (size_t i = 0; i < affordable; ++i) {
    const TextbookKernel kernel(lab, problem, launches[i]);
    Trial trial = stage.trial(kernel.variant(), Scope::kernel);
    kernel.describe(stage.arrays(Scope::kernel), trial.record);
    if (trial.record.is_refused) {
      group.records.push_back(trial.record);
      continue;
    }
    if (trials.empty()) {
      trial.run();
      trial.check();  // the first also makes the reference
      const double each = 3 * seconds_for(trial.run) + seconds_for(trial.check);
      affordable = lesser(
          affordable, greater(always_tried,
                              static_cast<size_t>(greater(0.0, seconds - clock.seconds()) / each)));
    }
    trials.push_back(std::move(trial));
  }
  const auto kernel = std::ranges::find(workload.variants, Variant::Kind::kernel, &Variant::kind);
  for (Record& record : records_of(lab, trials, seconds - clock.seconds(), launches.size() > 8)) {
    record.phases.compute = record.seconds.median;
    rate_against_ceiling(lab, workload, *kernel, record);
    group.records.push_back(std::move(record));
  }
  rank(group.records);
  return group;
}

std::string textbook_verdict(const std::vector<Record>& records) {
  return launch_verdict(records, fastest(records, [](const Record& record) {
                          const Launch& launch = record.launch.value();
                          return launch.block[0] * launch.block[1] == 256 && launch.per_thread == 1;
                        }));
}

}  // namespace breakeven::measure
