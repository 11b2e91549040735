// Runs a job piece by piece, on either device and wherever the data lies.
#pragma once

#include "engine/pipeline.hpp"

namespace breakeven {

class Piecewise {
 public:
  /// `host_bytes` of the job's arrays lie in host memory. `first` stands for them all.
  Piecewise(Backend& backend, int64_t host_bytes, const ConstView& first);

  /// How many of the job's elements a piece may hold, if each brings `bytes_each` over the link.
  int64_t most_elements(int64_t bytes_each);

  /// Returns what Backend::finish does.
  int64_t run(const Pipeline& pipeline);

 private:
  Backend& backend_;
  GpuBackend* streamed_;  ///< null unless pieces cross the link
  int64_t host_bytes_;
  bool is_pinned_;
};

}  // namespace breakeven
