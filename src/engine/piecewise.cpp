#include "engine/piecewise.hpp"

namespace breakeven {
namespace {

// Each piece has its own delays, which are far longer where threads must stage it.
constexpr int64_t least_pinned_piece = 12 * mebibyte;
constexpr int64_t least_staged_piece = 96 * mebibyte;

}  // namespace

Piecewise::Piecewise(Location device, void* caller_stream, int64_t host_bytes,
                     const ConstView& first, Method method)
    : cpu_(method),
      gpu_(device.is_gpu() ? cuda::open(device.gpu, caller_stream) : nullptr),
      host_bytes_(host_bytes),
      is_pinned_(streams() && host_bytes > least_pinned_piece && cuda::is_pinned(first)) {}

int64_t Piecewise::most_elements(int64_t bytes_each) {
  // Short enough for Ctrl-C to be heard, and for a display's watchdog to stay quiet.
  if (!gpu_) return int64_t{1} << 26;
  if (!streams()) return max_partial_terms;
  // Nothing overlaps the first upload or the last download.
  const int64_t overlapping =
      std::clamp(host_bytes_ / (is_pinned_ ? 32 : 10),
                 is_pinned_ ? least_pinned_piece : least_staged_piece, 384 * mebibyte);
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
