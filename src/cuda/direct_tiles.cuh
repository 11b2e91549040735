// A direct product in tiles that pass through shared memory.
#pragma once

#include "cuda/direct_sums.cuh"

namespace breakeven::cuda {

constexpr int tile_depth = 16;
constexpr int lines_at_once = block_size / tile_depth;

/// A block's tile of the result. A thread has neighbouring rows, and columns `Across` apart, so
/// that a warp's stores are dense wherever the rows start.
template <int Across, int Rows, int Cols>
struct TileShape {
  static constexpr int across = Across;
  static constexpr int rows = Rows;
  static constexpr int cols = Cols;
  static constexpr int height = block_size / Across * Rows;
  static constexpr int width = Across * Cols;
  static constexpr Tile tile{height, width};
};
using LargeTile = TileShape<32, 8, 2>;
using TallTile = TileShape<16, 8, 2>;
using SmallTile = TileShape<16, 2, 2>;
static_assert(LargeTile::tile == large_tile && TallTile::tile == tall_tile &&
              SmallTile::tile == small_tile);

/// A thread's share of a tile of lines on its way to shared memory, where it is [col][line].
template <class Word, int Lines>
struct TileLoader {
  using Shared = Word[tile_depth][Lines + 4];
  const ConstMatrix& lines;
  int64_t first_line;
  int line = lines.is_row_major() ? threadIdx.x / tile_depth : threadIdx.x % lines_at_once;
  int col = lines.is_row_major() ? threadIdx.x % tile_depth : threadIdx.x / lines_at_once;
  int count = steps_within(lines.rows - first_line, Lines, line, lines_at_once);
  Word words[Lines / lines_at_once] = {};

  __device__ void fetch(int64_t first, int64_t last) {
    load_words(lines, first_line + line, first + col, lines_at_once * lines.row_stride,
               first + col < last ? count : 0, words);
  }
  __device__ void store(Shared& tile) const {
    BE_UNROLL
    for (int i = 0; i < Lines / lines_at_once; ++i) tile[col][line + i * lines_at_once] = words[i];
  }
  __device__ bool fits_int32() const {
    bool fits = true;
    BE_UNROLL
    for (const Word word : words) fits &= static_cast<Word>(static_cast<int32_t>(word)) == word;
    return fits;
  }
};

template <int Words, class Shape>
__device__ __forceinline__ void multiply_tile(const DirectJob& job, unsigned tile,
                                              const SplitK& split_k,
                                              const OverflowReport& overflow) {
  using Word = typename Sum<Words>::Word;
  using ALoader = TileLoader<Word, Shape::height>;
  using BLoader = TileLoader<Word, Shape::width>;
  using Run = Pack<Word, Shape::rows>;
  __shared__ __align__(16) typename ALoader::Shared a_tile;
  __shared__ __align__(16) typename BLoader::Shared b_tile;
  const auto across = static_cast<unsigned>(ceil_div(job.b.rows, Shape::width));
  const int64_t first_row = int64_t{tile / across} * Shape::height;
  const int64_t first_col = int64_t{tile % across} * Shape::width;
  const int my_row = threadIdx.x / Shape::across * Shape::rows;
  const int my_col = threadIdx.x % Shape::across;
  const int64_t last = split_k.last(job);

  Sum<Words> sums[Shape::rows][Shape::cols];
  const auto multiply_chunk = [&](int depth, const auto& add) {
#pragma unroll 4
    for (int p = 0; p < depth; ++p) {
      const Run a = *reinterpret_cast<const Run*>(&a_tile[p][my_row]);
      BE_UNROLL
      for (int j = 0; j < Shape::cols; ++j) {
        const Word b = b_tile[p][my_col + j * Shape::across];
        BE_UNROLL
        for (int i = 0; i < Shape::rows; ++i) add(sums[i][j], a.at[i], b);
      }
    }
  };
  ALoader a_next{job.a, first_row};
  BLoader b_next{job.b, first_col};
  const int rows = steps_within(job.a.rows - first_row, Shape::height, my_row, 1);
  bool is_narrow = false;
  // Each round multiplies one chunk while the next is on its way from memory.
  for (int64_t next = split_k.first();; next += tile_depth) {
    if (next < last) {
      a_next.fetch(next, last);
      b_next.fetch(next, last);
    }
    if (next > split_k.first() && rows > 0) {
      const auto depth = static_cast<int>(lesser<int64_t>(tile_depth, last - next + tile_depth));
      if (!is_narrow) {
        multiply_chunk(depth, [&](auto& sum, Word a, Word b) { sum.add(job, a, b); });
      } else if constexpr (Words == 1) {
        multiply_chunk(depth, [](auto& sum, int32_t a, int32_t b) { sum.add_narrow(a, b); });
      }
    }
    if (next >= last) break;
    __syncthreads();
    a_next.store(a_tile);
    b_next.store(b_tile);
    if constexpr (Words == 1) {
      is_narrow = __syncthreads_and(a_next.fits_int32() && b_next.fits_int32());
    } else {
      __syncthreads();
    }
  }

  const int cols = steps_within(job.b.rows - first_col, Shape::width, my_col, Shape::across);
  split_k.deliver(job.epilogue, overflow,
                  {first_row + my_row, first_col + my_col, {1, 0, rows}, {0, Shape::across, cols}},
                  sums);
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_in_tiles(const __grid_constant__ DirectJob job, SplitK split_k,
                      OverflowReport overflow) {
  multiply_tile<Words, Shape>(job, blockIdx.x, split_k, overflow);
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_batch_tiles(const __grid_constant__ DirectJob first, Batch batch, unsigned tiles_each,
                         OverflowReport overflow) {
  multiply_tile<Words, Shape>(batch.job(first, blockIdx.x / tiles_each), blockIdx.x % tiles_each,
                              {first.a.cols, nullptr}, overflow);
}

}  // namespace breakeven::cuda
