// What it costs to get a job to a GPU and back.
#pragma once

#include "plan/estimates.hpp"

namespace breakeven {

struct Link {
  double pinned = 0;    ///< bytes per second each way, from pinned memory
  double staged = 0;    ///< bytes per second both ways together, from ordinary memory
  double latency = 0;   ///< seconds for the smallest copy
  double start_up = 0;  ///< seconds to start CUDA, once in each process
};

Link estimate_link(const GpuInfo& gpu, const Rates& cpu);

/// The bytes that a job moves over the link.
struct Traffic {
  int64_t pinned_up = 0;
  int64_t pinned_down = 0;
  int64_t staged = 0;
  int copies = 0;
};

/// Copies and arithmetic together. They overlap in a large job.
double trip_seconds(const Link& link, const Traffic& traffic, double compute_seconds);

}  // namespace breakeven
