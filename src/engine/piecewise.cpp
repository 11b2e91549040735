#include "engine/piecewise.hpp"

namespace breakeven {

Piecewise::Piecewise(Location device, void* caller_stream, int64_t host_bytes)
    : gpu_(device.is_gpu() ? cuda::open(device.gpu, caller_stream) : nullptr),
      host_bytes_(host_bytes) {}

int64_t Piecewise::most_elements(int64_t bytes_each) {
  // Short enough for Ctrl-C to be heard, and for a display's watchdog to stay quiet.
  if (!gpu_) return int64_t{1} << 26;
  if (!streams()) return max_partial_terms;
  // Nothing overlaps the first upload or the last download, but each piece has its own delays.
  const int64_t overlapping = std::clamp(host_bytes_ / 10, 96 * mebibyte, 384 * mebibyte);
  // Up to three pieces are on the GPU at once, with a sum's scratch.
  const int64_t fitting = memory_for(*gpu_, host_bytes_) / 5;
  return greater(64 * kibibyte, lesser(overlapping, fitting)) / bytes_each;
}

int64_t Piecewise::run(const Pipeline& pipeline) {
  if (streams()) return run_pipeline(*gpu_, pipeline);
  for (int64_t index = 0; index < pipeline.pieces; ++index) {
    if (index > 0 && pipeline.poll) {
      backend().wait();
      pipeline.poll();
    }
    pipeline.compute(index, pipeline.piece(index));
  }
  return backend().finish();
}

}  // namespace breakeven
