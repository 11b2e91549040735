// Thin integer products, whose operands are read where they lie or in short chunks.
#include <algorithm>
#include <cstring>

#include "core/host_copy.hpp"
#include "cpu/deliver.hpp"
#include "cpu/gather.hpp"
#include "cpu/products.hpp"

namespace breakeven::cpu {
namespace {

constexpr int64_t chunk_depth = 256;

uint64_t magnitude_of(uint64_t word, bool is_signed) {
  return is_signed && static_cast<int64_t>(word) < 0 ? -word : word;
}

/// Values are mostly far smaller than their type, and then sums of their products fit one word.
bool sums_fit_a_word(uint64_t largest_a, uint64_t largest_b, int64_t terms, bool is_signed) {
  uint64_t bound = 0;
  return !__builtin_mul_overflow(largest_a, largest_b, &bound) &&
         !__builtin_mul_overflow(bound, terms, &bound) && (!is_signed || bound >> 63 == 0);
}

int64_t in_dot_tiles(const DirectJob& job) {
  int64_t first_overflow = no_overflow;
  for (int64_t col = 0; col < job.b.rows; col += max_dot_lines) {
    first_overflow = lesser(
        first_overflow, dot_tile({job.a, job.b.block(col, 0, max_dot_lines, job.b.cols), job.words,
                                  job.epilogue.block(0, col, job.a.rows, max_dot_lines)}));
  }
  return first_overflow;
}

template <class Word, class Element>
int64_t add_scaled_rows(const DirectJob& job) {
  std::array<std::array<Word, max_axpy_lines>, max_axpy_rows> sums;
  std::array<Word, chunk_depth> factors;
  const ConstMatrix b = job.b;
  const bool a_is_signed = job.a.dtype != DType::uint64;
  constexpr bool b_is_signed = !std::is_same_v<Element, uint64_t>;
  // Only long elements need watching: the others' type bounds them well enough.
  constexpr bool watches = sizeof(Word) == 8 && sizeof(Element) == 8;
  uint64_t largest_a = 0;
  uint64_t largest_b = watches ? 0 : static_cast<uint64_t>(range_of(b.dtype).high + 1);
  const auto add_rows = [&](auto step) {
    for (int64_t row = 0; row < job.a.rows; ++row) std::fill_n(sums[row].begin(), b.rows, 0);
    for (int64_t first = 0; first < b.cols; first += chunk_depth) {
      for (int64_t row = 0; row < job.a.rows; ++row) {
        const ConstMatrix line = job.a.block(row, first, 1, chunk_depth);
        gather_integers(line, factors.data(), 0);
        for (int64_t p = 0; job.words > 1 && p < line.cols; ++p)
          largest_a = greater(largest_a, magnitude_of(factors[p], a_is_signed));
        Word* __restrict sum = sums[row].data();
        const auto add = [&](int64_t p, auto count) {
          const Element* terms = b.at<Element>(0, first + p);
          const int64_t width = b.rows;
          const int64_t pitch = b.col_stride;
          uint64_t largest = largest_b;
          BE_INDEPENDENT
          for (int64_t i = 0; i < width; ++i) {
            for (int j = 0; j < decltype(count)::value; ++j) {
              const auto term = static_cast<Word>(value_of(terms[j * pitch + i * step]));
              sum[i] += factors[p + j] * term;
              if (watches) largest = greater(largest, magnitude_of(term, b_is_signed));
            }
          }
          largest_b = largest;
        };
        int64_t p = 0;
        for (; p + 4 <= line.cols; p += 4) add(p, std::integral_constant<int, 4>());
        for (; p < line.cols; ++p) add(p, std::integral_constant<int, 1>());
      }
    }
  };
  with_step<1, -1>(b.row_stride, add_rows);
  if (sizeof(Word) == 8 && job.words > 1) {
    const bool is_signed = a_is_signed || b_is_signed;
    if (!sums_fit_a_word(largest_a, largest_b, b.cols, is_signed)) return in_dot_tiles(job);
    return deliver_rows(job.epilogue, 0, job.a.rows, [&sums, is_signed](int64_t row, int64_t col) {
      return Wide<2>::from_bits(sums[row][col], is_signed);
    });
  }
  return deliver_rows(job.epilogue, 0, job.a.rows,
                      [&](int64_t row, int64_t col) { return sign_extended(sums[row][col]); });
}

/// A chunk of some lines, as words.
template <class Word>
struct Chunk {
  static constexpr int64_t stride = chunk_depth + 64 / sizeof(Word);

  alignas(64) std::array<Word, max_dot_lines * stride> words;
  int64_t lines;
  int64_t depth;
  bool is_signed;

  Chunk(const ConstMatrix& operand, int64_t first)
      : lines(operand.rows),
        depth(lesser(chunk_depth, operand.cols - first)),
        is_signed(operand.dtype != DType::uint64) {
    gather_integers(operand.block(0, first, lines, depth), words.data(), stride);
    // A few streams alone do not keep the memory busy.
    for (int64_t i = 0; lines <= 4 && operand.is_row_major() && i < lines; ++i) {
      const int64_t bytes = depth * size_of(operand.dtype) * lesser<int64_t>(2, operand.col_stride);
      const auto* start = static_cast<const char*>(operand.block(i, first, 1, depth).data);
      for (int64_t at = 0; at < bytes; at += cache_line) prefetch_ahead(start + at);
    }
  }

  const Word* line(int64_t index) const { return &words[index * stride]; }

  uint64_t largest_magnitude() const {
    uint64_t largest = 0;
    for (int64_t i = 0; i < lines; ++i) {
      for (int64_t p = 0; p < depth; ++p)
        largest = greater(largest, magnitude_of(line(i)[p], is_signed));
    }
    return largest;
  }
};

template <class Word, int Words>
void add_dots(const Chunk<Word>& a, const Chunk<Word>& b, Wide<Words>* sums) {
  const bool is_signed = a.is_signed || b.is_signed;
  const bool fits_word = Words == 1 || sums_fit_a_word(a.largest_magnitude(), b.largest_magnitude(),
                                                       a.depth, is_signed);
  for (int64_t i = 0; i < a.lines; ++i) {
    for (int64_t j = 0; j < b.lines; ++j) {
      const Word* x = a.line(i);
      const Word* y = b.line(j);
      Wide<Words> sum = sums[i * b.lines + j];
      if (fits_word) {
        Word dot = 0;
        for (int64_t p = 0; p < a.depth; ++p) dot += x[p] * y[p];
        sum += Wide<Words>::extend(sign_extended(dot), is_signed);
      } else {
        for (int64_t p = 0; p < a.depth; ++p) sum.add_product(x[p], a.is_signed, y[p], b.is_signed);
      }
      sums[i * b.lines + j] = sum;
    }
  }
}

template <class Word, int Words>
int64_t dot_product(const DirectJob& job) {
  std::array<Wide<Words>, max_dot_lines * max_dot_lines> sums;
  std::fill_n(sums.begin(), job.a.rows * job.b.rows, Wide<Words>{});
  for (int64_t p = 0; p < job.a.cols; p += chunk_depth) {
    const Chunk<Word> a(job.a, p);
    const Chunk<Word> b(job.b, p);
    vectorized([&] { add_dots(a, b, sums.data()); });
  }
  return deliver_rows(job.epilogue, 0, job.a.rows,
                      [&](int64_t row, int64_t col) { return sums[row * job.b.rows + col]; });
}

/// One entry with a wide sum, read where it lies.
template <class Element>
int64_t wide_dot(const DirectJob& job) {
  constexpr bool is_signed = !std::is_same_v<Element, uint64_t>;
  const int64_t a_step = job.a.col_stride;
  const int64_t b_step = job.b.col_stride;
  Accumulator total{};
  for (int64_t first = 0; first < job.a.cols; first += chunk_depth) {
    const Element* a = job.a.at<Element>(0, first);
    const Element* b = job.b.at<Element>(0, first);
    const int64_t count = lesser(chunk_depth, job.a.cols - first);
    // The processor's flags tell where a word is too few, for less than bounding the values costs.
    int64_t sum = 0;
    int64_t p = 0;
#pragma GCC unroll 4
    for (int64_t next = 0; p < count; ++p, sum = next) {
      if (__builtin_mul_overflow(value_of(a[p * a_step]), value_of(b[p * b_step]), &next) ||
          __builtin_add_overflow(sum, next, &next)) [[unlikely]]
        break;
    }
    total += Accumulator::from_bits(sum);
    for (; p < count; ++p)
      total.add_product(value_of(a[p * a_step]), is_signed, value_of(b[p * b_step]), is_signed);
  }
  return deliver_rows(job.epilogue, 0, 1, [&](int64_t, int64_t) { return total; });
}

}  // namespace

int64_t any_tile(const DirectJob& job) {
  constexpr int64_t stretch = any_stretch;
  const ConstMatrix b = job.b;
  // The bytes between B's terms meet masks of zero.
  alignas(64) std::array<uint8_t, chunk_depth * max_any_step> masks{};
  std::array<std::array<bool, max_axpy_lines>, max_any_rows> found{};
  for (int64_t row = 0; row < job.a.rows; ++row) {
    for (int64_t next = 0, open = b.rows; next < b.cols && open > 0; next += chunk_depth) {
      // Looking at a term twice does no harm, so the last stretch overlaps the one before it.
      const int64_t first = lesser(next, b.cols - stretch);
      const ConstMatrix line = job.a.block(row, first, 1, chunk_depth);
      const auto mask = [](Bool term, auto...) { return term.byte != 0 ? 0xff : 0; };
      gather<Bool>(b.col_stride == 1 ? line : line.transposed(), masks.data(), b.col_stride, mask);
      const int64_t bytes = (line.cols - 1) * b.col_stride + 1;
      open = 0;
      for (int64_t col = 0; col < b.rows; ++col) {
        const uint8_t* terms = b.at<uint8_t>(col, first);
        bool is_true = found[row][col];
        for (int64_t p = 0; p < bytes && !is_true; p += stretch) {
          const int64_t at = lesser(p, bytes - stretch);
          using Stretch = std::array<uint64_t, stretch / 8>;
          Stretch x;
          Stretch y;
          std::memcpy(&x, &masks[at], stretch);
          std::memcpy(&y, terms + at, stretch);
          is_true = ((x[0] & y[0]) | (x[1] & y[1]) | (x[2] & y[2]) | (x[3] & y[3])) != 0;
        }
        found[row][col] = is_true;
        open += is_true ? 0 : 1;
      }
    }
  }
  return deliver_rows(job.epilogue, 0, job.a.rows,
                      [&](int64_t row, int64_t col) { return Wide<1>{{found[row][col]}}; });
}

int64_t axpy_tile(const DirectJob& job) {
  return visit_integer(job.b.dtype, [&](auto tag) {
    return job.words == 0 ? add_scaled_rows<uint32_t, BE_TYPE(tag)>(job)
                          : add_scaled_rows<uint64_t, BE_TYPE(tag)>(job);
  });
}

int64_t dot_tile(const DirectJob& job) {
  if (job.words == 0) return dot_product<uint32_t, 1>(job);
  if (job.words > 1 && job.a.rows * job.b.rows == 1 && job.a.dtype == job.b.dtype)
    return visit_integer(job.a.dtype, [&](auto tag) { return wide_dot<BE_TYPE(tag)>(job); });
  int64_t first_overflow = no_overflow;
  visit_words(job.words, [&](auto words) { first_overflow = dot_product<uint64_t, words()>(job); });
  return first_overflow;
}

}  // namespace breakeven::cpu
