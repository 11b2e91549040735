// Float products that are too shallow or too narrow to repay OpenBLAS's extra passes.
#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "cpu/products.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/one_pass.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace breakeven::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Longer sums are taken in parts, as in BLAS, which keeps them as accurate.
constexpr int64_t plain_terms = 128;

/// Some rows of the result, in tiles that are `Vectors` wide. The last tile overlaps the one
/// before, and in a short row so does the last vector.
template <class Float, int Vectors, bool IsDeep, int... Slot>
HWY_INLINE void multiply_rows(const ConstMatrix a, const ConstMatrix terms, const Matrix out,
                              int64_t row, std::integer_sequence<int, Slot...> /*slots*/) {
  constexpr hn::ScalableTag<Float> d;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));
  const int64_t width = lesser(lanes, out.cols);
  const int64_t last = Vectors == 1 ? 0 : lesser((Vectors - 1) * lanes, out.cols - lanes);
  const auto offset = [&](int slot) {
    return slot % Vectors == Vectors - 1 ? last : slot % Vectors * lanes;
  };
  // Masked stores are slow on AMD's cores. A whole vector may run on into rows still to be written.
  const auto last_row = row + static_cast<int64_t>(sizeof...(Slot)) - 1;
  const bool may_spill = out.row_stride == out.cols && (out.rows - last_row) * out.cols >= lanes;
  for (int64_t next = 0; next < out.cols; next += Vectors * lanes) {
    const int64_t col = greater<int64_t>(0, lesser(next, out.cols - Vectors * lanes));
    const Float* x = a.at<Float>(row, 0);
    const Float* y = terms.at<Float>(0, 0) + col;
    hn::Vec<decltype(d)> sums[sizeof...(Slot)];
    const auto add_terms = [&](auto& to, int64_t count) HWY_ATTR {
      ((to[Slot] = hn::Zero(d)), ...);
      for (int64_t p = 0; p < count; ++p, x += a.col_stride, y += terms.row_stride) {
        const auto load = [&](int slot) HWY_ATTR {
          return Vectors == 1 ? hn::LoadN(d, y, width) : hn::LoadU(d, y + offset(slot));
        };
        const hn::Vec<decltype(d)> factors[] = {load(0), load(1), load(2)};
        ((to[Slot] = hn::MulAdd(hn::Set(d, x[Slot / Vectors * a.row_stride]),
                                factors[Slot % Vectors], to[Slot])),
         ...);
      }
    };
    const int64_t part = IsDeep ? std::clamp(a.cols / 64, plain_terms, 4 * plain_terms) : a.cols;
    add_terms(sums, part);
    for (int64_t done = part; IsDeep && done < a.cols; done += part) {
      hn::Vec<decltype(d)> more[sizeof...(Slot)];
      add_terms(more, lesser(a.cols - done, part));
      ((sums[Slot] = hn::Add(sums[Slot], more[Slot])), ...);
    }
    const auto target = [&](int slot) {
      return out.at<Float>(row + slot / Vectors, 0) + col + offset(slot);
    };
    if (Vectors == 1 && width < lanes && !may_spill) {
      (hn::StoreN(sums[Slot], d, target(Slot), width), ...);
    } else {
      (hn::StoreU(sums[Slot], d, target(Slot)), ...);
    }
  }
}

/// From `row` on. Eight sums or more at a time keep the multipliers busy.
template <class Float, int Vectors, bool IsDeep, int Rows = Vectors == 1 ? 8 : 4>
void multiply_typed(const ConstMatrix& a, const ConstMatrix& terms, const Matrix& out,
                    int64_t row = 0) {
  for (; row + Rows <= a.rows; row += Rows)
    multiply_rows<Float, Vectors, IsDeep>(a, terms, out, row,
                                          std::make_integer_sequence<int, Vectors * Rows>());
  if constexpr (Rows > 1) multiply_typed<Float, Vectors, IsDeep, Rows / 2>(a, terms, out, row);
}

void multiply_strip(const ConstMatrix& a, const ConstMatrix& terms, const Matrix& out) {
  visit_float(out.dtype, [&](auto tag) {
    using Float = BE_TYPE(tag);
    const auto lanes = static_cast<int64_t>(hn::MaxLanes(hn::ScalableTag<Float>()));
    const auto multiply = [&]<int Vectors>() {
      a.cols > plain_terms ? multiply_typed<Float, Vectors, true>(a, terms, out)
                           : multiply_typed<Float, Vectors, false>(a, terms, out);
    };
    const int64_t vectors = ceil_div(out.cols, lanes);
    if (vectors == 1) return multiply.template operator()<1>();
    // The width that computes less twice.
    round_up(vectors, 3) <= round_up(vectors, 2) ? multiply.template operator()<3>()
                                                 : multiply.template operator()<2>();
  });
}

}  // namespace
}  // namespace breakeven::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "cpu/isa.hpp"

namespace breakeven::cpu {
namespace {

HWY_EXPORT(multiply_strip);

/// A strip of B stays in the second-level cache.
constexpr int64_t strip_bytes = 128 * kibibyte;
constexpr int64_t small_bytes = 16 * kibibyte;

/// Odd numbers of cache lines keep rows out of each other's cache sets.
int64_t pitch_for(int64_t row_bytes) {
  if (row_bytes < cache_line) return static_cast<int64_t>(std::bit_ceil<uint64_t>(row_bytes));
  return round_up(row_bytes, cache_line) | cache_line;
}

void multiply_in_strips(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  const int64_t bytes = size_of(out.dtype);
  const bool is_narrow = b.rows * bytes <= narrow_row_bytes;
  const int64_t strips = is_narrow ? 1 : ceil_div(b.bytes(), strip_bytes);
  const int64_t pitch = pitch_for(ceil_div(b.rows, strips) * bytes);
  // A's columns may share cache sets, so they are turned into rows, a band at a time.
  const int64_t band = a.is_row_major() ? a.rows : lesser<int64_t>(a.rows, 64);
  const int64_t room = (pitch + (a.is_row_major() ? 0 : band * bytes)) * a.cols;
  // An allocation would cost a small product as much as its arithmetic.
  alignas(64) std::array<std::byte, small_bytes> local;
  const Buffer heap = room > small_bytes ? allocate_host_scratch(room) : nullptr;
  std::byte* memory = heap ? static_cast<std::byte*>(heap.get()) : local.data();
  for (int64_t strip = 0; strip < strips; ++strip) {
    const int64_t first = b.rows * strip / strips;
    const int64_t width = b.rows * (strip + 1) / strips - first;
    const Matrix terms{memory, out.dtype, b.cols, width, pitch / bytes, 1};
    copy_block(b.block(first, 0, width, b.cols).transposed(), terms);
    for (int64_t row = 0; row < a.rows; row += band) {
      ConstMatrix lines = a.block(row, 0, band, a.cols);
      if (!a.is_row_major()) {
        const Matrix rows = Matrix::dense(memory + pitch * a.cols, a.dtype, lines.rows, lines.cols);
        copy_block(lines, rows);
        lines = rows;
      }
      HWY_DYNAMIC_DISPATCH(multiply_strip)(lines, terms, out.block(row, first, band, width));
    }
  }
}

}  // namespace

void multiply_in_one_pass(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  isa();  // limits the choice of kernel
  if (b.row_stride == 1 && a.bytes() + b.bytes() + out.bytes() <= small_bytes)
    return HWY_DYNAMIC_DISPATCH(multiply_strip)(a, b.transposed(), out);
  const int threads = threads_for(static_cast<double>(out.bytes() * (a.cols + 4)), 512 * kibibyte);
  // Threads that take rows each copy all of B.
  const bool cuts_rows =
      out.rows >= 32 * threads || out.cols * size_of(out.dtype) < kibibyte * threads;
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
