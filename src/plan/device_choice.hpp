// Chooses between the CPU and a GPU for data in host memory: data in, decision out.
#pragma once

#include "plan/link.hpp"

namespace breakeven {

/// One GPU and its link.
struct GpuProfile {
  Rates rates;
  Link link;
};

/// Stands for a GPU that has not been asked for its properties, since asking starts CUDA.
GpuProfile fast_gpu_profile(const Rates& cpu);

/// CUDA's start-up is paid once, and nobody knows how many jobs will follow. So the CPU is used
/// until the time that it has lost would have paid for the start-up, which at worst doubles the
/// best possible cost.
class StartUpAccount {
 public:
  /// A job that would gain less never starts CUDA, however often it is run.
  static constexpr double least_gain = 2e-3;

  /// Whether to start CUDA for a job that it would shorten by `gain` seconds.
  bool would_repay(double gain, double start_up) const {
    return gain >= least_gain && lost_ + gain >= start_up;
  }

  /// Notes a job that stayed on the CPU.
  void forgo(double gain) {
    if (gain >= least_gain) lost_ += gain;
  }

 private:
  double lost_ = 0;
};

}  // namespace breakeven
