#pragma once

#include "cuda/handles.hpp"
#include "cuda/instruments.hpp"

namespace breakeven::cuda {

/// Times the work on one stream of the current GPU.
class KernelTimer {
 public:
  KernelTimer(cudaStream_t stream, int64_t cache_bytes, double clock_hertz);

  void flush_cache();
  KernelTime time(const std::function<void()>& queue);
  double lost_share();

 private:
  cudaStream_t stream_;
  double clock_hertz_;
  int64_t filler_bytes_;
  DeviceMemory filler_;
  PinnedMemory signals_;
  Event start_ = make_event(cudaEventDefault);
  Event stop_ = make_event(cudaEventDefault);
  double overhead_ = 0;  ///< what two events measure with nothing between them
};

}  // namespace breakeven::cuda
