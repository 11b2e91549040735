#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

constexpr int64_t band = 32;

/// Fills these rows, up to the diagonal.
template <class Float>
void mirror_band(const Matrix& square, int64_t top) {
  const int64_t height = lesser(band, square.rows - top);
  constexpr int64_t width = 64;
  for (int64_t left = 0; left < top; left += width) {
    copy_block(square.block(left, top, lesser(width, top - left), height).transposed(),
               square.block(top, left, height, lesser(width, top - left)));
  }
  for (int64_t row = top + 1; row < top + height; ++row) {
    for (int64_t col = top; col < row; ++col)
      *square.at<Float>(row, col) = *square.at<Float>(col, row);
  }
}

}  // namespace

void mirror(const Matrix& first, int64_t count, int64_t stride) {
  const int64_t bands = ceil_div(first.rows, band);
  const int threads = threads_for(static_cast<double>(count * first.bytes()), 128 * kibibyte);
  visit_float(first.dtype, [&](auto tag) {
    parallel_team(threads, [&](int member) {
      // Lower bands are longer, so the threads take them in turns, unless each can have whole
      // matrices.
      const bool shares_bands = count < 4 * threads;
      const int64_t last = shares_bands ? count : count * (member + 1) / threads;
      for (int64_t i = shares_bands ? 0 : count * member / threads; i < last; ++i) {
        for (int64_t row = shares_bands ? member : 0; row < bands;
             row += shares_bands ? threads : 1)
          mirror_band<BE_TYPE(tag)>(first.moved(i * stride), row * band);
      }
    });
  });
}

}  // namespace breakeven::cpu
