#include "engine/piecewise.hpp"

namespace breakeven {
namespace {

// Each piece has its own delays, which are far longer where threads must stage it.
constexpr int64_t least_pinned_piece = 12 * mebibyte;
constexpr int64_t least_staged_piece = 96 * mebibyte;

}  // namespace

Piecewise::Piecewise(Backend& backend, int64_t host_bytes, const ConstView& first)
    : backend_(backend),
      streamed_(host_bytes > 0 ? dynamic_cast<GpuBackend*>(&backend) : nullptr),
      host_bytes_(host_bytes),
      is_pinned_(streamed_ != nullptr && host_bytes > least_pinned_piece &&
                 streamed_->is_pinned(first)) {}

int64_t Piecewise::most_elements(int64_t bytes_each) {
  // Short enough for Ctrl-C to be heard, and for a display's watchdog to stay quiet.
  if (!backend_.location().is_gpu()) return int64_t{1} << 26;
  if (streamed_ == nullptr) return max_partial_terms;
  // Nothing overlaps the first upload or the last download.
  const int64_t overlapping =
      std::clamp(host_bytes_ / (is_pinned_ ? 32 : 10),
                 is_pinned_ ? least_pinned_piece : least_staged_piece, 384 * mebibyte);
  // Up to three pieces are on the GPU at once, with a sum's scratch.
  const int64_t fitting = memory_for(*streamed_, host_bytes_) / 5;
  return greater(64 * kibibyte, lesser(overlapping, fitting)) / bytes_each;
}

int64_t Piecewise::run(const Pipeline& pipeline) {
  if (streamed_ != nullptr) return run_pipeline(*streamed_, pipeline);
  for (int64_t index = 0; index < pipeline.pieces; ++index) {
    if (index > 0 && pipeline.poll) {
      backend_.wait();
      pipeline.poll();
    }
    pipeline.compute(index, pipeline.piece(index));
  }
  return backend_.finish();
}

}  // namespace breakeven
