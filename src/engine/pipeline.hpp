// Takes a job with data in host memory through a GPU in pieces. While one piece is computed, the
// next one's inputs go up and the last one's result comes down.
#pragma once

#include <functional>
#include <vector>

#include "backend/backend.hpp"

namespace breakeven {

/// Each view lies in host memory or on the pipeline's GPU. A view that a piece shares with the one
/// before it is not moved again.
struct Piece {
  std::vector<ConstView> inputs;
  View out;
};

struct Pipeline {
  int64_t pieces = 1;
  std::function<Piece(int64_t index)> piece;
  /// Queues the work for a piece, whose views now all lie on the GPU.
  std::function<void(int64_t index, const Piece& resident)> compute;
  std::function<void()> poll;
};

/// The GPU memory that a job which moves this many bytes may count on.
int64_t memory_for(GpuBackend& gpu, int64_t job_bytes);

/// Returns what Backend::finish does. Pieces of equal size take all their memory before the first
/// result comes down, so running out of it leaves the host's arrays untouched.
int64_t run_pipeline(GpuBackend& gpu, const Pipeline& pipeline);

/// Copies between the host and this GPU, whatever the layout on either side.
void move_across(GpuBackend& gpu, const ConstView& from, const View& to);

}  // namespace breakeven
