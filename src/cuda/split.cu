// A block reads a tile of 32 lines by 128 elements along whichever axis is dense, and writes every
// plane of it along the lines.
#include "cuda/device.cuh"
#include "cuda/products.hpp"

namespace breakeven::cuda {
namespace {

constexpr int tile_lines = plane_lines;
constexpr int tile_depth = plane_depth;
constexpr int lines_per_warp = tile_lines / block_warps;
constexpr int per_lane = tile_depth / warp_size;
constexpr int per_thread = lines_per_warp * per_lane;

/// A thread's elements of a tile. Along lines it has four of each of four lines, which is how they
/// are written. Across lines it has 16 of one. `IsWhole`: the tile is full and dense that way.
template <class Element, bool AlongLines, bool IsWhole, class Word>
__device__ void load_words(const SplitJob& job, const ConstMatrix& tile, int64_t first_line,
                           const OverflowReport& surprise, Word (&words)[per_thread]) {
  const int warp = threadIdx.x / warp_size;
  const int lane = threadIdx.x % warp_size;
  const int my_line = AlongLines ? warp : lane;
  const int my_col = AlongLines ? lane : warp;
  const int64_t line_stride = IsWhole && !AlongLines ? 1 : tile.row_stride;
  const int64_t col_stride = IsWhole && AlongLines ? 1 : tile.col_stride;
  const auto line_step = [](int i) { return AlongLines ? i / per_lane * block_warps : 0; };
  const auto col_step = [](int i) {
    return AlongLines ? i % per_lane * warp_size : i * block_warps;
  };
  const auto has_line = [&](int i) {
    return IsWhole || line_step(i) < static_cast<int>(tile.rows) - my_line;
  };
  const auto is_inside = [&](int i) {
    return has_line(i) && (IsWhole || col_step(i) < static_cast<int>(tile.cols) - my_col);
  };

  const auto* source =
      static_cast<const Element*>(tile.data) + my_line * line_stride + my_col * col_stride;
  Element elements[per_thread];
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    elements[i] =
        is_inside(i) ? source[line_step(i) * line_stride + col_step(i) * col_stride] : Element{};
  }
  if constexpr (std::is_integral_v<Element>) {
    if (job.verifies) {
      Element low = 0;
      Element high = 0;
      BE_UNROLL
      for (int i = 0; i < per_thread; ++i) {
        low = lesser(low, elements[i]);
        high = greater(high, elements[i]);
      }
      if (low < static_cast<Element>(job.expected.low) ||
          high > static_cast<Element>(job.expected.high))
        report(surprise, 0);
    }
  }
  double scale = 0;
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    if constexpr (std::is_floating_point_v<Element>) {
      const bool is_new_line = i == 0 || line_step(i) != line_step(i - 1);
      if (is_new_line && has_line(i)) scale = job.scales.up(first_line + my_line + line_step(i));
    }
    words[i] = is_inside(i) ? job.encoding.word_of<Word>(elements[i], scale)
                            : static_cast<Word>(job.encoding.padding);
  }
}

template <class Element, bool AlongLines, class Word>
__device__ void load_tile(const SplitJob& job, int64_t first_line, int64_t first_col,
                          const OverflowReport& surprise, Word (&words)[per_thread]) {
  const ConstMatrix& source = job.source;
  const ConstMatrix tile{source.at<Element>(first_line, first_col),
                         source.dtype,
                         lesser<int64_t>(tile_lines, source.rows - first_line),
                         lesser<int64_t>(tile_depth, source.cols - first_col),
                         source.row_stride,
                         source.col_stride};
  if (tile.rows == tile_lines && tile.cols == tile_depth &&
      (AlongLines ? tile.col_stride : tile.row_stride) == 1) {
    load_words<Element, AlongLines, true>(job, tile, first_line, surprise, words);
  } else {
    load_words<Element, AlongLines, false>(job, tile, first_line, surprise, words);
  }
}

/// The low bytes of four words, less 128 each.
__device__ uint32_t pack_digits(const uint32_t (&lifted)[per_lane]) {
  const uint32_t low = __byte_perm(lifted[0], lifted[1], 0x0040);
  const uint32_t high = __byte_perm(lifted[2], lifted[3], 0x0040);
  return __byte_perm(low, high, 0x5410) ^ 0x80808080;
}

template <class Element, class Word>
__global__ void __launch_bounds__(block_size)
    split_tiles(const __grid_constant__ SplitJob job, OverflowReport surprise) {
  const int warp = threadIdx.x / warp_size;
  const int lane = threadIdx.x % warp_size;
  const auto across = static_cast<unsigned>(job.planes.depth / tile_depth);
  const int64_t first_line = int64_t{blockIdx.x / across} * tile_lines;
  const int64_t first_col = int64_t{blockIdx.x % across} * tile_depth;
  Word words[per_thread];
  if (job.source.is_row_major()) {
    load_tile<Element, true>(job, first_line, first_col, surprise, words);
  } else {
    __shared__ Word turned[tile_lines][tile_depth + 1];
    load_tile<Element, false>(job, first_line, first_col, surprise, words);
    BE_UNROLL
    for (int i = 0; i < per_thread; ++i) turned[lane][warp + i * block_warps] = words[i];
    __syncthreads();
    BE_UNROLL
    for (int i = 0; i < per_thread; ++i) {
      words[i] = turned[warp + i / per_lane * block_warps][lane + i % per_lane * warp_size];
    }
  }

  // A lane packs elements that lie 32 apart, which keeps every access free of conflicts. Both
  // operands are shuffled alike, so their dot products do not change.
  const auto write_planes = [&](auto lifted_digit) {
    int8_t* target = job.planes.at(0, first_line + warp) + first_col + lane * per_lane;
    for (int plane = 0; plane < job.encoding.planes; ++plane, target += job.planes.plane_stride) {
      BE_UNROLL
      for (int i = 0; i < lines_per_warp; ++i) {
        uint32_t lifted[per_lane];
        BE_UNROLL
        for (int j = 0; j < per_lane; ++j) lifted[j] = lifted_digit(words[i * per_lane + j], plane);
        *reinterpret_cast<uint32_t*>(target + i * block_warps * job.planes.line_stride) =
            pack_digits(lifted);
      }
    }
  };
  if (job.encoding.is_residues) {
    write_planes(
        [&](Word word, int plane) { return job.encoding.reducers[plane].lifted_residue(word); });
  } else {
    write_planes([](Word word, int plane) { return static_cast<uint32_t>(word >> (8 * plane)); });
  }
}

/// One warp for each line.
__global__ void sum_lines(const __grid_constant__ OffsetJob job) {
  using Run = Pack<int, 4>;
  const int64_t line = thread_number() / warp_size;
  const int lane = threadIdx.x % warp_size;
  if (line >= job.lines) return;
  Accumulator term = job.constant;
  for (int plane = 0; plane < job.digits; ++plane) {
    const auto* runs = reinterpret_cast<const Run*>(job.planes.at(plane, line));
    int sum = 0;
    for (int i = lane; i < job.planes.depth / sizeof(Run); i += warp_size) {
      const Run run = runs[i];
      for (const int digits : run.at) sum = __dp4a(digits, 0x01010101, sum);
    }
    job.add(term, plane,
            merge_across(sum, 1, warp_size, [](int& mine, int other) { mine += other; }));
  }
  if (lane == 0) job.terms[line] = term;
}

}  // namespace

void split(const Queue& queue, const SplitJob& job) {
  const int64_t tiles = job.planes.lines / tile_lines * (job.planes.depth / tile_depth);
  visit(job.source.dtype, [&](auto tag) {
    using Element = BE_TYPE(tag);
    if constexpr (sizeof(Element) >= 4) {
      if (job.encoding.needs_64_bits)
        return launch(queue, split_tiles<Element, uint64_t>, tiles, job, queue.surprise);
    }
    launch(queue, split_tiles<Element, uint32_t>, tiles, job, queue.surprise);
  });
}

void sum_offsets(const Queue& queue, const OffsetJob& job) {
  launch(queue, sum_lines, ceil_div(job.lines, block_warps), job);
}

}  // namespace breakeven::cuda
