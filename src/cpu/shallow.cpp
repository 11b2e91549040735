#include "cpu/shallow.hpp"

#include <utility>

#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/shallow.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace breakeven::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// `Rows` rows of the result, two vectors at a time. The last two overlap those before.
template <class Float, int Rows, int... Slot>
HWY_INLINE void multiply_rows(const ConstMatrix a, const ConstMatrix terms, const Matrix out,
                              int64_t row, std::integer_sequence<int, Slot...> /*slots*/) {
  constexpr hn::ScalableTag<Float> d;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));
  Float* target = out.at<Float>(row, 0);
  for (int64_t next = 0; next < out.cols; next += 2 * lanes) {
    const int64_t col = lesser(next, out.cols - 2 * lanes);
    const Float* x = a.at<Float>(row, 0);
    const Float* y = terms.at<Float>(0, 0) + col;
    hn::Vec<decltype(d)> sums[2 * Rows];
    ((sums[Slot] = hn::Zero(d)), ...);
    for (int64_t p = 0; p < a.cols; ++p, x += a.col_stride, y += terms.row_stride) {
      ((sums[Slot] = hn::MulAdd(hn::Set(d, x[Slot / 2 * a.row_stride]),
                                hn::LoadU(d, y + Slot % 2 * lanes), sums[Slot])),
       ...);
    }
    (hn::StoreU(sums[Slot], d, target + Slot / 2 * out.row_stride + col + Slot % 2 * lanes), ...);
  }
}

template <class Float, int Rows = 4>
void multiply_typed(const ConstMatrix& a, const ConstMatrix& terms, const Matrix& out,
                    int64_t row = 0) {
  for (; row + Rows <= a.rows; row += Rows)
    multiply_rows<Float, Rows>(a, terms, out, row, std::make_integer_sequence<int, 2 * Rows>());
  if constexpr (Rows > 1) multiply_typed<Float, Rows / 2>(a, terms, out, row);
}

void multiply_strip(const ConstMatrix& a, const ConstMatrix& terms, const Matrix& out) {
  visit_float(out.dtype, [&](auto tag) { multiply_typed<BE_TYPE(tag)>(a, terms, out); });
}

}  // namespace
}  // namespace breakeven::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "cpu/isa.hpp"

namespace breakeven::cpu {
namespace {

HWY_EXPORT(multiply_strip);

/// Two of the widest vectors.
constexpr int64_t least_row_bytes = 128;
/// A strip of B stays in the second-level cache.
constexpr int64_t strip_bytes = 128 * kibibyte;

void multiply_in_strips(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  const int64_t bytes = size_of(out.dtype);
  const int64_t strips = ceil_div(b.bytes(), strip_bytes);
  // Odd numbers of cache lines keep rows out of each other's cache sets.
  const int64_t pitch = round_up(ceil_div(b.rows, strips) * bytes, 2 * cache_line) + cache_line;
  // A's columns may share cache sets, so they are turned into rows, a band at a time.
  const int64_t band = a.is_row_major() ? a.rows : lesser<int64_t>(a.rows, 64);
  const Buffer memory =
      allocate_host_scratch((pitch + (a.is_row_major() ? 0 : band * bytes)) * a.cols);
  void* turned = static_cast<std::byte*>(memory.get()) + pitch * a.cols;
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t first = b.rows * strip / strips;
    const int64_t width = b.rows * (strip + 1) / strips - first;
    const Matrix terms{memory.get(), out.dtype, b.cols, width, pitch / bytes, 1};
    copy_block(b.block(first, 0, width, b.cols).transposed(), terms);
    for (int64_t row = 0; row < a.rows; row += band) {
      ConstMatrix lines = a.block(row, 0, band, a.cols);
      if (!a.is_row_major()) {
        const Matrix rows = Matrix::dense(turned, a.dtype, lines.rows, lines.cols);
        copy_block(lines, rows);
        lines = rows;
      }
      HWY_DYNAMIC_DISPATCH(multiply_strip)(lines, terms, out.block(row, first, band, width));
    }
  }
}

}  // namespace

bool is_shallow(const ConstMatrix& a, const Matrix& out) {
  // The passes that this spares cost more where the result outgrows the cache.
  const int64_t most_terms = out.bytes() >= 4 * mebibyte ? 64 : 32;
  return a.cols > 0 && a.cols <= most_terms && out.rows > 1 &&
         out.cols * size_of(out.dtype) >= least_row_bytes;
}

void multiply_shallow(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  isa();  // limits the choice of kernel
  const int threads = threads_for(static_cast<double>(out.bytes() * (a.cols + 4)), 512 * kibibyte);
  // Threads that take rows each copy all of B.
  const bool cuts_rows =
      out.rows >= 32 * threads || out.cols * size_of(out.dtype) < 8 * least_row_bytes * threads;
  parallel_team(threads, [&](int member) {
    const int64_t lines = cuts_rows ? out.rows : out.cols;
    const int64_t first = lines * member / threads;
    const int64_t count = lines * (member + 1) / threads - first;
    if (count == 0) return;
    cuts_rows ? multiply_in_strips(a.block(first, 0, count, a.cols), b,
                                   out.block(first, 0, count, out.cols))
              : multiply_in_strips(a, b.block(first, 0, count, b.cols),
                                   out.block(0, first, out.rows, count));
  });
}

}  // namespace breakeven::cpu
#endif
