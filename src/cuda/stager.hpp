#pragma once

#include <array>
#include <vector>

#include "cuda/gpu.hpp"
#include "cuda/handles.hpp"

namespace breakeven::cuda {

/// Moves data between host and GPU at the link's speed. cudaMemcpy reaches a fraction of that from
/// ordinary memory, so threads copy it in chunks through small pinned buffers. Pinned memory goes
/// as it is.
class Stager {
 public:
  explicit Stager(int gpu);

  void transfer(std::span<const Transfer> transfers);

 private:
  struct Route;
  class Lane;

  /// One thread's stream and buffers: it fills or drains one while the other is on the link.
  struct LaneResources {
    Stream stream;
    PinnedMemory buffers;
    std::array<Event, 2> done;
  };

  int open_lanes(int wanted);
  void stage(const std::vector<Route>& routes);

  int gpu_;
  Stream upload_stream_;
  Stream download_stream_;
  std::vector<LaneResources> lanes_;
};

}  // namespace breakeven::cuda
