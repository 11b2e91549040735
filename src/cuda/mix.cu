#include "cuda/device.cuh"

namespace breakeven::cuda {
namespace {

template <class Word>
constexpr int places_per_thread = sizeof(Word) == 8 ? 2 : 4;

/// A block takes a stretch of one row.
template <Mix Kind, class Word>
__global__ void __launch_bounds__(block_size)
    mix_stretches(const __grid_constant__ MixJob job, unsigned stretches_per_row) {
  constexpr int places = places_per_thread<Word>;
  const int64_t row = blockIdx.x / stretches_per_row;
  const int64_t first = int64_t{blockIdx.x % stretches_per_row} * places * block_size + threadIdx.x;
  const int64_t cols = job.outputs[0].cols;
  std::array<Word, mixed_count<Kind>> terms[places];
  BE_UNROLL
  for (int at = 0; at < places; ++at) {
    const int64_t col = first + at * block_size;
    BE_UNROLL
    for (int i = 0; i < mixed_count<Kind>; ++i)
      terms[at][i] = col < cols ? *job.inputs[i].at<Word>(row, col) : 0;
  }
  BE_UNROLL
  for (int at = 0; at < places; ++at) {
    const int64_t col = first + at * block_size;
    if (col >= cols) return;
    const auto sums = mixed<Kind, Word>(terms[at]);
    BE_UNROLL
    for (int i = 0; i < 4; ++i) *job.outputs[i].at<Word>(row, col) = sums[i];
  }
}

}  // namespace

void mix(const Queue& queue, const MixJob& job) {
  const Matrix& shape = job.outputs[0];
  visit_bits(shape.dtype, [&](auto tag) {
    using Word = BE_TYPE(tag);
    const auto stretches =
        static_cast<unsigned>(ceil_div(shape.cols, places_per_thread<Word> * block_size));
    visit_mix(job.kind, [&](auto kind) {
      launch(queue, mix_stretches<decltype(kind)::value, Word>, shape.rows * stretches, job,
             stretches);
    });
  });
}

}  // namespace breakeven::cuda
