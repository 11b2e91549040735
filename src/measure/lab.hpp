// What all the measurements of one report share: the machine, its ceilings and the time left.
#pragma once

#include <breakeven/report.hpp>
#include "cuda/instruments.hpp"
#include "measure/budget.hpp"
#include "measure/load.hpp"
#include "measure/probes.hpp"
#include "plan/profile.hpp"

namespace breakeven::measure {

/// A report with no sections: the machine, and which GPU is to be used or why none is.
Report survey(const Setup& setup);

class Lab {
 public:
  /// The seconds are the budget unless the setup has one.
  Lab(const Setup& setup, double seconds, std::optional<double> seconds_with_gpu = std::nullopt);

  /// With no sections yet.
  const Report& report() const { return report_; }

  /// Empty where nothing can be measured on one.
  const std::optional<Location>& gpu() const { return gpu_; }
  cuda::Instruments& instruments() { return *instruments_; }
  /// Throws a DeviceError that says why there is no GPU.
  void require_gpu() const;

  /// What stands in for a GPU, under --profile.
  const std::optional<Profile::Gpu>& predicted_gpu() const { return predicted_; }
  bool has_gpu_side() const { return gpu_ || predicted_; }

  /// Seconds, or 0 where something else had started CUDA.
  double start_up(bool with_blas);

  /// Measured at the first call, or from the profile. 0 where there is no time or quiet for that.
  double ceiling(bool on_gpu, Rate rate);
  double link_ceiling();

  /// The bytes of arrays that a job may have, given the copies that measuring it makes.
  int64_t room() const;

  /// What the planner takes it to be.
  double estimated_ceiling(bool on_gpu, Rate rate) const;

  Budget& budget() { return budget_; }
  bool is_busy() const { return load_.was_busy(); }

  /// Announces arrays that are to be made and checked.
  void expect_data(double bytes);

  /// Reviews a section, and adds what is known of the load since the last one, and of the budget.
  void conclude(Section& section);

 private:
  Budget budget_;
  LoadWatch load_;
  Report report_;
  std::optional<Location> gpu_;
  std::optional<Profile::Gpu> predicted_;
  std::unique_ptr<cuda::Instruments> instruments_;
  double start_up_ = 0;
  std::optional<double> blas_start_up_;
  std::array<Rates, 2> ceilings_;
  double link_ = 0;
};

}  // namespace breakeven::measure
