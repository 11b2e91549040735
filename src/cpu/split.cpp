#include <algorithm>

#include "core/threads.hpp"
#include "cpu/gather.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

// A block is converted to words in the first-level cache, then encoded once for each plane.
constexpr int64_t block_lines = 32;
constexpr int64_t block_depth = 256;
constexpr int64_t word_stride = block_depth + 16;

template <class Word>
void gather_words(const SplitJob& job, int64_t line, int64_t col, Word* words) {
  const ConstMatrix block = job.source.block(line, col, block_lines, block_depth);
  std::array<double, block_lines> scales{};
  if (is_float(block.dtype)) {
    for (int64_t i = 0; i < block.rows; ++i) scales[i] = job.scales.up(line + i);
  }
  const Encoding bias_only{.bias = job.encoding.bias};
  visit(block.dtype, [&](auto tag) {
    gather<BE_TYPE(tag)>(block, words, word_stride, [&](auto element, int64_t row) {
      return bias_only.word_of<Word>(element, scales[row]);
    });
  });
}

template <class Word>
void encode(const Encoding& encoding, int plane, const Word* __restrict words,
            int8_t* __restrict to, int64_t count) {
  if (encoding.is_residues) {
    const Reducer reducer = encoding.reducers[plane];
    for (int64_t i = 0; i < count; ++i) to[i] = digit(reducer.lifted_residue(words[i]), 0);
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = digit(words[i], plane);
  }
}

template <class Word>
void split_block(const SplitJob& job, int64_t line, int64_t col) {
  alignas(64) std::array<Word, block_lines * word_stride> words;
  const int64_t lines = lesser(block_lines, job.planes.lines - line);
  const int64_t depth = lesser(block_depth, job.planes.depth - col);
  if (line + lines > job.source.rows || col + depth > job.source.cols) {
    std::fill_n(words.begin(), lines * word_stride, static_cast<Word>(job.encoding.padding));
  }
  if (line < job.source.rows) gather_words(job, line, col, words.data());
  vectorized([&] {
    for (int64_t i = 0; i < lines; ++i) {
      for (int plane = 0; plane < job.encoding.planes; ++plane) {
        encode(job.encoding, plane, &words[i * word_stride], job.planes.at(plane, line + i) + col,
               depth);
      }
    }
  });
}

}  // namespace

void split(const SplitJob& job) {
  const int64_t across = ceil_div(job.planes.depth, block_depth);
  const int64_t down = ceil_div(job.planes.lines, block_lines);
  const bool along_lines = job.source.is_row_major();
  parallel_ranges(down * across, 4, [&](int64_t first, int64_t last) {
    for (int64_t block = first; block < last; ++block) {
      const int64_t line = (along_lines ? block / across : block % down) * block_lines;
      const int64_t col = (along_lines ? block % across : block / down) * block_depth;
      if (job.encoding.needs_64_bits) {
        split_block<uint64_t>(job, line, col);
      } else {
        split_block<uint32_t>(job, line, col);
      }
    }
  });
}

void sum_offsets(const OffsetJob& job) {
  const int64_t grain = ceil_div(256 * kibibyte, job.planes.depth * job.digits);
  parallel_ranges(job.lines, grain, [&](int64_t first, int64_t last) {
    vectorized([&] {
      for (int64_t line = first; line < last; ++line) {
        Accumulator term = job.constant;
        for (int plane = 0; plane < job.digits; ++plane) {
          const int8_t* digits = job.planes.at(plane, line);
          int32_t sum = 0;
          for (int64_t i = 0; i < job.planes.depth; ++i) sum += digits[i];
          job.add(term, plane, sum);
        }
        job.terms[line] = term;
      }
    });
  });
}

}  // namespace breakeven::cpu
