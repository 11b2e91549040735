// What all the measurements of one report share: the machine, its ceilings and the time left.
#pragma once

#include <breakeven/options.hpp>

#include "cuda/instruments.hpp"
#include "measure/probes.hpp"
#include "measure/records.hpp"
#include "measure/stopwatch.hpp"
#include "plan/profile.hpp"

namespace breakeven::measure {

struct Setup {
  Device device;        ///< a GPU that must be used, or the host for none
  std::string profile;  ///< a shipped one's name or a file, from which to predict the GPU's side
  std::optional<double> budget_seconds;
  /// Called often, with the share of the budget that is spent. Throw from it to stop.
  std::function<void(const std::string& doing, double share)> progress;
};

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

  /// Measured at the first call, or from the profile.
  double ceiling(bool on_gpu, Rate rate);
  double link_ceiling();

  /// The bytes of arrays that a job may have, given the copies that measuring it makes.
  int64_t room() const;

  double seconds_left() const { return greater(0.0, budget_ - clock_.seconds()); }
  void begin(std::string doing);
  void poll() const;

 private:
  Stopwatch clock_;
  Setup setup_;
  double budget_;
  std::string doing_;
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
