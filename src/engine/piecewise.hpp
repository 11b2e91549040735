// Runs add or sum piece by piece, on either device and wherever the data lies.
#pragma once

#include "cpu/backend.hpp"
#include "engine/pipeline.hpp"

namespace breakeven {

class Piecewise {
 public:
  /// `host_bytes` of the job's arrays lie in host memory. `first` stands for them all.
  Piecewise(Location device, void* caller_stream, int64_t host_bytes, const ConstView& first,
            Method method = Method::automatic);

  Backend& backend() { return gpu_ ? static_cast<Backend&>(*gpu_) : cpu_; }

  /// Whether pieces cross the link.
  bool streams() const { return gpu_ && host_bytes_ > 0; }

  /// How many of the job's elements a piece may hold, if each brings `bytes_each` over the link.
  int64_t most_elements(int64_t bytes_each);

  /// Returns what Backend::finish does.
  int64_t run(const Pipeline& pipeline);

 private:
  cpu::CpuBackend cpu_;
  std::unique_ptr<cuda::GpuBackend> gpu_;
  int64_t host_bytes_;
  bool is_pinned_;
};

}  // namespace breakeven
