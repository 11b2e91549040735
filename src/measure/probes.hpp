// Measures what the hardware can do, one rate at a time, on random data.
#pragma once

#include "measure/statistics.hpp"
#include "plan/device_choice.hpp"

namespace breakeven::measure {

/// One of a side's rates, from `memory` to `plane_elements`.
using Rate = double Rates::*;

double measure_rate(Location device, Rate rate, const StoppingRule& rule);

/// The best of a pass into a third array, one in place, and if asked one that only reads.
double memory_rate(Location device, const StoppingRule& rule, bool with_reading);

/// Sets `step` and `wait`.
void measure_delays(Location device, Rates& rates, const StoppingRule& rule);

/// Seconds for one copy between this host memory and a GPU, the mean of both directions.
double copy_seconds(const View& host, Location gpu, const StoppingRule& rule);

/// The size of an array that is far beyond the caches, and of which three fit with room to spare.
int64_t probe_bytes(Location device);

/// Starts a GPU and runs a first small job, with or without cuBLAS.
void start_gpu(Location gpu, bool with_blas);

}  // namespace breakeven::measure
