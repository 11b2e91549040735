// The GPU's product kernels. architecture.cpp says where each applies. It needs no CUDA header.
#pragma once

#include "backend/backend.hpp"

namespace breakeven::cuda {

/// For any card, and for Hopper with breakeven's own int8 kernel.
const Architecture& any_gpu();
const Architecture& hopper();

/// Heeds BREAKEVEN_INT8.
const Architecture& architecture_of(int capability_major, int capability_minor);

/// A thread keeps one line of an operand, or with 32-bit sums four, and passes many of the other.
void multiply_shallow(Backend& gpu, const MultiplyJob& job, int kept_lines);

/// A thread multiplies one line of the larger operand by one of the other, or by four.
void multiply_dots(Backend& gpu, const MultiplyJob& job, int lines);

/// Through shared memory. All but the small tile need one word.
struct Tile {
  int height;
  int width;

  int64_t count(const DirectJob& job) const {
    return ceil_div(job.a.rows, height) * ceil_div(job.b.rows, width);
  }
  friend constexpr bool operator==(Tile, Tile) = default;
};
constexpr Tile large_tile{64, 64};
constexpr Tile tall_tile{128, 32};
constexpr Tile small_tile{32, 32};
void multiply_tiles(Backend& gpu, const MultiplyJob& job, Tile tile);

/// Under split-K, parts this deep keep the partial sums smaller than the operands.
inline int64_t least_k_part(const MultiplyJob& job) {
  return greater<int64_t>(128, 4 * job.fewer_lines());
}

/// One thread for each entry of a stack.
void multiply_entries(Backend& gpu, const MultiplyJob& job);

void multiply_by_cublas(Backend& gpu, const MultiplyJob& job);

/// Rows of the result must start and end on 16 bytes.
void multiply_on_hopper(Backend& gpu, const MultiplyJob& job);

/// The side of the tile that a pair of multiprocessors takes there.
constexpr int hopper_tile = 256;

/// Planes are padded to the tile of a split, whose depth is also a stage of Hopper's kernel.
constexpr int plane_lines = 32;
constexpr int plane_depth = 128;

/// Into how many parts it cuts the inner axis, where its tiles would leave pairs idle. The parts
/// are added as int32.
inline int hopper_split_k(const MultiplyJob& job, int multiprocessors) {
  constexpr int64_t least_depth = 2048;
  constexpr int64_t least_part = 512;
  const int64_t depth = std::ranges::min(job.pairs, {}, &PlanePair::depth).depth;
  const int64_t tiles =
      job.outputs() * ceil_div(job.out().rows, hopper_tile) * ceil_div(job.out().cols, hopper_tile);
  if (depth < least_depth) return 1;
  return static_cast<int>(
      greater<int64_t>(1, lesser(multiprocessors / 2 / tiles, depth / least_part)));
}

}  // namespace breakeven::cuda
