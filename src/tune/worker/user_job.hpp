// A plan at some sizes, with its data. It runs the user's code, so only the worker has one.
#pragma once

#include "measure/lab.hpp"
#include "tune/worker/outputs.hpp"

namespace breakeven::tuning {

class UserJob {
 public:
  /// `watch` is told how many seconds the user's code that is about to run may take, and then 0.
  UserJob(Plan plan, measure::Lab& lab, std::function<void(double seconds)> watch);

  const Plan& plan() const { return plan_; }

  /// With the CPU function, if there is one, and the kernel as variants. The job must
  /// outlive it.
  measure::Workload workload(const Setting& setting);

  measure::Variant kernel_variant(const Setting& setting);

  /// For a plan that has none.
  void adopt_reference(const Outputs& outputs) { reference_ = outputs; }

  /// Runs the CPU function at the first call, unless an earlier worker has left its result.
  const Outputs& reference(const Setting& setting);

  std::string differences(const Outputs& found, const Outputs& known) const {
    return tuning::differences(plan_, found, known, terms_);
  }

 private:
  Array input(const Argument& argument, int64_t count) const;
  std::function<void(measure::Arrays)> cpu_call(const Binding& binding) const;
  Outputs run_cpu(const Setting& setting);

  Plan plan_;
  measure::Lab& lab_;
  std::function<void(double)> watch_;
  int64_t terms_ = 1;                                   ///< that an output may be the sum of
  std::map<std::pair<size_t, int64_t>, Array> inputs_;  ///< by parameter and length
  std::optional<Outputs> reference_;
};

}  // namespace breakeven::tuning
