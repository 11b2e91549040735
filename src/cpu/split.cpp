#include <algorithm>
#include <numeric>

#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "cpu/gather.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

// A block is converted to words in the first-level cache, then encoded once for each plane. Its
// rows are lines, or for interleaved planes they run across the lines.
constexpr int64_t block_rows = 32;
constexpr int64_t block_cols = 256;
constexpr int64_t word_stride = block_cols + 16;

template <class Word>
void gather_words(const SplitJob& job, ConstMatrix block, int64_t first_line, Word* words) {
  alignas(64) std::array<uint64_t, block_rows * word_stride> turned;
  if (block.row_stride == 1 && block.col_stride > block_rows) {
    const Matrix rows{turned.data(), block.dtype, block.rows, block.cols, word_stride, 1};
    copy_block(block, rows);
    block = rows;
  }
  const bool is_across = job.planes.is_interleaved;
  std::array<double, block_cols> scales;
  for (int64_t i = 0; i < (is_across ? block.cols : block.rows); ++i)
    scales[i] = is_float(block.dtype) ? job.scales.up(first_line + i) : 0;
  const Encoding bias_only{.bias = job.encoding.bias};
  visit(block.dtype, [&](auto tag) {
    gather<BE_TYPE(tag)>(
        block, words, word_stride, [&, is_across](auto element, int64_t row, int64_t col) {
          return bias_only.word_of<Word>(element, is_across ? scales[col] : scales[row]);
        });
  });
}

/// `Rows` rows of words become one row of as many bytes each.
template <int Rows, class Word>
void encode(const Encoding& encoding, int plane, const Word* __restrict words, void* to,
            int64_t count) {
  using Bytes = std::conditional_t<Rows == 1, uint8_t, uint32_t>;
  const auto encode_by = [&](const auto& byte_of) {
    auto* __restrict target = static_cast<Bytes*>(to);
    for (int64_t i = 0; i < count; ++i) {
      Bytes bytes = 0;
      for (int row = 0; row < Rows; ++row)
        bytes |= static_cast<uint8_t>(byte_of(words[row * word_stride + i])) << (8 * row);
      target[i] = bytes;
    }
  };
  if (!encoding.is_residues) return encode_by([=](Word word) { return digit(word, plane); });
  encode_by([reducer = encoding.reducers[plane]](Word word) {
    return digit(reducer.lifted_residue(word), 0);
  });
}

template <class Word>
void split_block(const SplitJob& job, const ConstMatrix& source, const Extents& padded, int64_t row,
                 int64_t col) {
  alignas(64) std::array<Word, block_rows * word_stride> words;
  const Planes& planes = job.planes;
  const int64_t rows = lesser(block_rows, padded.m - row);
  const int64_t cols = lesser(block_cols, padded.n - col);
  if (row + rows > source.rows || col + cols > source.cols)
    std::fill_n(words.begin(), rows * word_stride, static_cast<Word>(job.encoding.padding));
  if (row < source.rows && col < source.cols) {
    gather_words(job, source.block(row, col, block_rows, block_cols),
                 planes.is_interleaved ? col : row, words.data());
  }
  vectorized([&] {
    for (int64_t i = 0; i < rows; i += planes.is_interleaved ? 4 : 1) {
      for (int plane = 0; plane < job.encoding.planes; ++plane) {
        const Word* first = &words[i * word_stride];
        planes.is_interleaved
            ? encode<4>(job.encoding, plane, first,
                        planes.at(plane, col) + (row + i) * planes.lines, cols)
            : encode<1>(job.encoding, plane, first, planes.at(plane, row + i) + col, cols);
      }
    }
  });
}

/// Of the digits of some lines.
void sum_digits(const Planes& planes, int plane, int64_t first, std::span<int32_t> sums) {
  const auto count = std::ssize(sums);
  std::ranges::fill(sums, 0);
  for (int64_t p = 0; p < planes.depth && planes.is_interleaved; p += 4) {
    const int8_t* quads = planes.at(plane, first) + p * planes.lines;
    for (int64_t i = 0; i < count; ++i)
      sums[i] += quads[4 * i] + quads[4 * i + 1] + quads[4 * i + 2] + quads[4 * i + 3];
  }
  for (int64_t i = 0; i < count && !planes.is_interleaved; ++i) {
    const int8_t* digits = planes.at(plane, first + i);
    sums[i] = std::accumulate(digits, digits + planes.depth, 0);
  }
}

}  // namespace

void split(const SplitJob& job) {
  const Planes& planes = job.planes;
  const ConstMatrix source = planes.is_interleaved ? job.source.transposed() : job.source;
  Extents padded{.m = planes.lines, .n = planes.depth};
  if (planes.is_interleaved) std::swap(padded.m, padded.n);
  const int64_t across = ceil_div(padded.n, block_cols);
  const int64_t down = ceil_div(padded.m, block_rows);
  const bool along_rows = source.is_row_major();
  const int64_t grain = 4 * block_cols / lesser(block_cols, padded.n);
  parallel_ranges(down * across, grain, [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t row = (along_rows ? block / across : block % down) * block_rows;
      const int64_t col = (along_rows ? block % across : block / down) * block_cols;
      job.encoding.needs_64_bits ? split_block<uint64_t>(job, source, padded, row, col)
                                 : split_block<uint32_t>(job, source, padded, row, col);
    }
  });
}

void sum_offsets(const OffsetJob& job) {
  constexpr int64_t together = 64;
  const int64_t grain = ceil_div(256 * kibibyte, job.planes.depth * job.digits);
  parallel_ranges(job.lines, grain, [&](int64_t first, int64_t last) {
    std::fill(job.terms + first, job.terms + last, job.constant);
    std::array<int32_t, together> sums;
    for (; first < last; first += together) {
      const int64_t count = lesser(together, last - first);
      for (int plane = 0; plane < job.digits; ++plane) {
        vectorized([&] { sum_digits(job.planes, plane, first, std::span(sums).first(count)); });
        for (int64_t i = 0; i < count; ++i) job.add(job.terms[first + i], plane, sums[i]);
      }
    }
  });
}

}  // namespace breakeven::cpu
