#include <algorithm>

#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

template <Mix Kind, class Word>
void mix_row(const MixJob& job, int64_t row, auto is_dense) {
  const auto place = [=](const auto& matrix, int64_t col) {
    return matrix.template at<Word>(row, 0) + (is_dense ? col : col * matrix.col_stride);
  };
  const auto [kind, inputs, outputs] = job;  // copies that the stores cannot alias
  const int64_t cols = outputs[0].cols;
  BE_INDEPENDENT
  for (int64_t col = 0; col < cols; ++col) {
    std::array<Word, mixed_count<Kind>> terms;
    BE_UNROLL
    for (int i = 0; i < mixed_count<Kind>; ++i) terms[i] = *place(inputs[i], col);
    const auto sums = mixed<Kind, Word>(terms);
    BE_UNROLL
    for (int i = 0; i < 4; ++i) *place(outputs[i], col) = sums[i];
  }
}

template <Mix Kind, class Word>
void mix_rows(const MixJob& job) {
  const auto has_dense_rows = [](const auto& matrix) { return matrix.col_stride == 1; };
  const bool is_dense =
      std::all_of(job.inputs.begin(), job.inputs.begin() + mixed_count<Kind>, has_dense_rows) &&
      std::ranges::all_of(job.outputs, has_dense_rows);
  const Matrix& shape = job.outputs[0];
  parallel_ranges(shape.rows, ceil_div(8192, shape.cols), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      is_dense ? vectorized([&] { mix_row<Kind, Word>(job, row, std::true_type()); })
               : mix_row<Kind, Word>(job, row, std::false_type());
    }
  });
}

}  // namespace

void mix(const MixJob& job) {
  visit_bits(job.outputs[0].dtype, [&](auto tag) {
    visit_mix(job.kind, [&](auto kind) { mix_rows<decltype(kind)::value, BE_TYPE(tag)>(job); });
  });
}

}  // namespace breakeven::cpu
