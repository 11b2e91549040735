// How fast one side of a machine is: all that the cost model knows of it.
#pragma once

#include <breakeven/devices.hpp>

#include "backend/backend.hpp"

namespace breakeven {

struct Rates {
  bool is_gpu = false;
  bool fuses_planes = false;
  int units = 1;      ///< threads, or multiprocessors
  double memory = 0;  ///< bytes read and written per second

  // Multiply-adds per second in a large product.
  double int8 = 0;
  double float32 = 0;
  double float64 = 0;
  double direct32 = 0;
  double direct64 = 0;
  double direct_wide = 0;

  double plane_elements = 0;  ///< split or joined per second, where memory is not the limit
  double step = 0;            ///< seconds that any kernel or parallel loop costs
  double wait = 0;            ///< seconds to get an answer back to the calling thread

  Padding padding() const { return is_gpu ? gpu_padding : cpu_padding; }

  /// One step that moves `bytes` and needs `compute_seconds`.
  double pass(double bytes, double compute_seconds = 0) const {
    const double shared = greater(bytes / memory, compute_seconds);
    // On a CPU, a small step stays on the calling thread.
    return is_gpu ? step + shared : lesser(step + shared, 0.1 * step + shared * units);
  }
};

/// Estimates from what the hardware says of itself.
Rates estimate_rates(const CpuInfo& cpu);
Rates estimate_rates(const GpuInfo& gpu);

}  // namespace breakeven
