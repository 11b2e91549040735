// A direct product in tiles that pass through shared memory.
#pragma once

#include "cuda/direct_sums.cuh"

namespace breakeven::cuda {

constexpr int tile_depth = 16;
constexpr int lines_at_once = block_size / tile_depth;

/// A block's tile of the result: `Across` threads to a row, each with a square patch of entries.
template <int Across, int Patch>
struct TileShape {
  static constexpr int across = Across;
  static constexpr int patch = Patch;
  static constexpr int height = block_size / Across * Patch;
  static constexpr int width = Across * Patch;

  static int64_t count(const DirectJob& job) {
    return ceil_div(job.a.rows, height) * ceil_div(job.b.rows, width);
  }
};
using LargeTile = TileShape<16, 4>;
using TallTile = TileShape<8, 4>;
using SmallTile = TileShape<16, 2>;

/// Calls visitor(shape) with the one that the result fills best, unless `copies` of the result
/// would then leave multiprocessors idle. Wide sums need the registers.
template <int Words>
void visit_tile_shape(const Queue& queue, const DirectJob& job, int64_t copies,
                      const auto& visitor) {
  if constexpr (Words <= 1) {
    if (2 * copies * LargeTile::count(job) > queue.multiprocessors) {
      if (job.b.rows > TallTile::width) return visitor(LargeTile());
      if (job.a.rows > LargeTile::height) return visitor(TallTile());
    }
  }
  visitor(SmallTile());
}

/// A thread's share of a tile of lines on its way to shared memory, where it is [col][line].
template <class Word, int Lines>
struct TileLoader {
  using Tile = Word[tile_depth][Lines + 4];
  Word words[Lines / lines_at_once];

  __device__ static int line(const ConstMatrix& lines) {
    return lines.is_row_major() ? threadIdx.x / tile_depth : threadIdx.x % lines_at_once;
  }
  __device__ static int col(const ConstMatrix& lines) {
    return lines.is_row_major() ? threadIdx.x % tile_depth : threadIdx.x / lines_at_once;
  }

  __device__ void fetch(const ConstMatrix& lines, int64_t first_line, int64_t first, int64_t last) {
    const int64_t mine = first_line + line(lines);
    const int64_t valid =
        first + col(lines) < last ? ceil_div(lines.rows - mine, lines_at_once) : 0;
    load_words(lines, mine, first + col(lines), lines_at_once * lines.row_stride, valid, words);
  }
  __device__ void store(const ConstMatrix& lines, Tile& tile) const {
    BE_UNROLL
    for (int i = 0; i < Lines / lines_at_once; ++i)
      tile[col(lines)][line(lines) + i * lines_at_once] = words[i];
  }
};

template <int Words, class Shape>
__device__ __forceinline__ void multiply_tile(const DirectJob& job, unsigned tile,
                                              const Slicing& slicing,
                                              const OverflowReport& overflow) {
  constexpr int side = Shape::patch;
  using Word = typename Sum<Words>::Word;
  using ALoader = TileLoader<Word, Shape::height>;
  using BLoader = TileLoader<Word, Shape::width>;
  using Run = Pack<Word, side>;
  __shared__ __align__(16) typename ALoader::Tile a_tile;
  __shared__ __align__(16) typename BLoader::Tile b_tile;
  const auto across = static_cast<unsigned>(ceil_div(job.b.rows, Shape::width));
  const int64_t first_row = int64_t{tile / across} * Shape::height;
  const int64_t first_col = int64_t{tile % across} * Shape::width;
  const int my_row = threadIdx.x / Shape::across * side;
  const int my_col = threadIdx.x % Shape::across * side;
  const int64_t last = slicing.last(job);

  Sum<Words> sums[side][side];
  ALoader a_next;
  BLoader b_next;
  // Each round multiplies one chunk while the next is on its way from memory.
  for (int64_t next = slicing.first();; next += tile_depth) {
    if (next < last) {
      a_next.fetch(job.a, first_row, next, last);
      b_next.fetch(job.b, first_col, next, last);
    }
    if (next > slicing.first() && first_row + my_row < job.a.rows) {
      const auto depth = static_cast<int>(lesser<int64_t>(tile_depth, last - next + tile_depth));
#pragma unroll 4
      for (int p = 0; p < depth; ++p) {
        const Run a = *reinterpret_cast<const Run*>(&a_tile[p][my_row]);
        const Run b = *reinterpret_cast<const Run*>(&b_tile[p][my_col]);
        BE_UNROLL
        for (int i = 0; i < side * side; ++i) {
          sums[i / side][i % side].add(job, a.at[i / side], b.at[i % side]);
        }
      }
    }
    if (next >= last) break;
    __syncthreads();
    a_next.store(job.a, a_tile);
    b_next.store(job.b, b_tile);
    __syncthreads();
  }

  BE_UNROLL
  for (int i = 0; i < side; ++i) {
    const int64_t row = first_row + my_row + i;
    if (row >= job.a.rows || first_col + my_col >= job.b.rows) return;
    decltype(sums[0][0].total()) totals[side];
    BE_UNROLL
    for (int j = 0; j < side; ++j) totals[j] = sums[i][j].total();
    slicing.deliver(job.sink, overflow, row, first_col + my_col, totals);
  }
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_tiles(const __grid_constant__ DirectJob job, Slicing slicing,
                   OverflowReport overflow) {
  multiply_tile<Words, Shape>(job, blockIdx.x, slicing, overflow);
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_batch_tiles(const __grid_constant__ DirectJob first, Batch batch, unsigned tiles_each,
                         OverflowReport overflow) {
  multiply_tile<Words, Shape>(batch.job(first, blockIdx.x / tiles_each), blockIdx.x % tiles_each,
                              {first.a.cols, nullptr}, overflow);
}

}  // namespace breakeven::cuda
