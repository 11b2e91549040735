#include "core/host_copy.hpp"

#include <cstring>

#include <emmintrin.h>
#include "core/loop.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"

namespace breakeven {

namespace {

template <class From, class To>
void copy_rows(const ConstMatrix from, const Matrix to, auto from_step, auto to_step) {
  for (int64_t row = 0; row < to.rows; ++row) {
    const From* source = from.at<From>(row, 0);
    To* target = to.at<To>(row, 0);
#pragma GCC unroll 4
    for (int64_t i = 0; i < to.cols; ++i)
      target[i * to_step] = cast_element<To>(source[i * from_step]);
  }
}

template <int64_t Value>
constexpr std::integral_constant<int64_t, Value> fixed;

/// The common steps are constants, so that the compiler can use vectors.
template <class Bits>
void move_rows(const ConstMatrix& from, const Matrix& to) {
  const int64_t step = from.col_stride;
  if (to.col_stride != 1 || to.cols < 8 || step < -1 || step > 2)
    return copy_rows<Bits, Bits>(from, to, step, to.col_stride);
  if (step == 0) return copy_rows<Bits, Bits>(from, to, fixed<0>, fixed<1>);
  if (step == 2) return copy_rows<Bits, Bits>(from, to, fixed<2>, fixed<1>);
  if (step == -1) return copy_rows<Bits, Bits>(from, to, fixed<-1>, fixed<1>);
  for (int64_t row = 0; row < to.rows; ++row)
    std::memcpy(to.at<Bits>(row, 0), from.at<Bits>(row, 0), to.cols * sizeof(Bits));
}

void copy_by_rows(const ConstMatrix& from, const Matrix& to) {
  if (from.dtype == to.dtype)
    return visit_bits(to.dtype, [&](auto tag) { move_rows<BE_TYPE(tag)>(from, to); });
  visit(from.dtype, [&](auto from_tag) {
    visit(to.dtype, [&](auto to_tag) {
      using From = BE_TYPE(from_tag);
      using To = BE_TYPE(to_tag);
      if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) {
        throw TypeError("floats are never cast to integers");
      } else if (from.col_stride == 1 && to.col_stride == 1) {
        copy_rows<From, To>(from, to, fixed<1>, fixed<1>);
      } else {
        copy_rows<From, To>(from, to, from.col_stride, to.col_stride);
      }
    });
  });
}

/// A struct, since a template's argument would lose the attributes of the bare type.
struct Line {
  __m128i bits;
};

template <class Bits>
std::array<Line, 2> interleaved(Line first, Line second) {
  const __m128i x = first.bits;
  const __m128i y = second.bits;
  if (sizeof(Bits) == 1) return {{{_mm_unpacklo_epi8(x, y)}, {_mm_unpackhi_epi8(x, y)}}};
  if (sizeof(Bits) == 2) return {{{_mm_unpacklo_epi16(x, y)}, {_mm_unpackhi_epi16(x, y)}}};
  if (sizeof(Bits) == 4) return {{{_mm_unpacklo_epi32(x, y)}, {_mm_unpackhi_epi32(x, y)}}};
  return {{{_mm_unpacklo_epi64(x, y)}, {_mm_unpackhi_epi64(x, y)}}};
}

/// From dense rows to dense columns, a square of vectors at a time. Neither side is shorter than a
/// vector, and the last square overlaps the one before.
template <class Bits>
void transpose(const ConstMatrix from, const Matrix to) {
  constexpr int64_t side = sizeof(Line) / sizeof(Bits);
  for (int64_t next_row = 0; next_row < to.rows; next_row += side) {
    const int64_t row = lesser(next_row, to.rows - side);
    for (int64_t next_col = 0; next_col < to.cols; next_col += side) {
      const int64_t col = lesser(next_col, to.cols - side);
      const Bits* source = static_cast<const Bits*>(from.data) + row * from.row_stride + col;
      Bits* target = static_cast<Bits*>(to.data) + col * to.col_stride + row;
      std::array<Line, side> square;
#pragma GCC unroll 16
      for (int64_t i = 0; i < side; ++i)
        std::memcpy(&square[i], source + i * from.row_stride, sizeof(Line));
      // Each riffle rotates the bits of an element's place by one.
#pragma GCC unroll 4
      for (int round = 1; round < side; round *= 2) {
        const auto before = square;
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; ++i) {
          const auto [low, high] = interleaved<Bits>(before[i], before[i + side / 2]);
          square[2 * i] = low;
          square[2 * i + 1] = high;
        }
      }
#pragma GCC unroll 16
      for (int64_t i = 0; i < side; ++i)
        std::memcpy(target + i * to.col_stride, &square[i], sizeof(Line));
    }
  }
}

}  // namespace

void copy_block(const ConstMatrix& from, const Matrix& to) {
  if (from.dtype == to.dtype && lesser(to.rows, to.cols) >= 16) {
    const auto transpose_any = [](const ConstMatrix& rows, const Matrix& columns) {
      visit_bits(rows.dtype, [&](auto tag) { transpose<BE_TYPE(tag)>(rows, columns); });
    };
    if (from.col_stride == 1 && to.row_stride == 1) return transpose_any(from, to);
    if (from.row_stride == 1 && to.col_stride == 1)
      return transpose_any(from.transposed(), to.transposed());
  }
  if (to.cols >= 8 || to.rows < 16) return copy_by_rows(from, to);
  // Short rows are taken by columns, as many at a time as stay in the cache.
  constexpr int64_t height = 256;
  for (int64_t row = 0; row < to.rows; row += height) {
    copy_by_rows(from.block(row, 0, height, to.cols).transposed(),
                 to.block(row, 0, height, to.cols).transposed());
  }
}

void copy_run(const void* from, DType from_type, int64_t from_step, void* to, DType to_type,
              int64_t to_step, int64_t count) {
  copy_block({from, from_type, 1, count, 0, from_step}, {to, to_type, 1, count, 0, to_step});
}

void copy_cold(const void* from, void* to, int64_t bytes, bool bypasses_cache) {
  const auto* source = static_cast<const char*>(from);
  auto* target = static_cast<char*>(to);
  int64_t at = lesser<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % cache_line);
  std::memcpy(target, source, at);
  const auto copy_lines = [&](auto store) {
    for (; at + cache_line <= bytes; at += cache_line) {
      prefetch_ahead(source + at);
      if (!bypasses_cache) prefetch_ahead(target + at);
      for (int i = 0; i < 4; ++i) {
        store(reinterpret_cast<__m128i*>(target + at) + i,
              _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at) + i));
      }
    }
  };
  if (bypasses_cache) {
    copy_lines([](__m128i* place, __m128i value) { _mm_stream_si128(place, value); });
    _mm_sfence();
  } else {
    copy_lines([](__m128i* place, __m128i value) { *place = value; });
  }
  std::memcpy(target + at, source + at, bytes - at);
}

void host_copy(const ConstView& from, const View& to) {
  constexpr int64_t chunk = 64 * kibibyte;
  const Loop<2> loop(to.shape, {&to.strides, &from.strides});
  parallel_ranges(element_count(to.shape), chunk, [&](int64_t first, int64_t last) {
    loop.for_each_block(first, last, [&](const auto& offsets, int64_t rows, int64_t cols) {
      const auto block = [&](const auto& view, int i) {
        return BasicMatrix{advance(view.data, view.dtype, offsets[i]),
                           view.dtype,
                           rows,
                           cols,
                           loop.row_step(i),
                           loop.step(i)};
      };
      copy_block(block(from, 1), block(to, 0));
    });
  });
}

}  // namespace breakeven
