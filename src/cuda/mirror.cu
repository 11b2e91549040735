#include "cuda/device.cuh"

namespace breakeven::cuda {
namespace {

/// A block turns one tile of the upper triangle at a time, so that reads and writes both coalesce.
template <class Float>
__global__ void mirror_tiles(Matrix first, int64_t count, int64_t stride) {
  __shared__ Float tile[warp_size][warp_size + 1];
  const int lane = threadIdx.x % warp_size;
  const int64_t side = ceil_div(first.rows, warp_size);
  for (int64_t task = blockIdx.x; task < count * side * side; task += gridDim.x) {
    const int64_t top = task / side % side * warp_size;
    const int64_t left = task % side * warp_size;
    if (left < top) continue;
    const Matrix square = first.moved(task / (side * side) * stride);
    for (int i = threadIdx.x / warp_size; i < warp_size; i += block_warps) {
      if (top + i < left + lane && left + lane < square.cols)
        tile[i][lane] = *square.at<Float>(top + i, left + lane);
    }
    __syncthreads();
    for (int i = threadIdx.x / warp_size; i < warp_size; i += block_warps) {
      if (top + lane < left + i && left + i < square.rows)
        *square.at<Float>(left + i, top + lane) = tile[lane][i];
    }
    __syncthreads();
  }
}

}  // namespace

void mirror(const Queue& queue, const Matrix& first, int64_t count, int64_t stride) {
  const int64_t side = ceil_div(first.rows, warp_size);
  visit_float(first.dtype, [&](auto tag) {
    launch(queue, mirror_tiles<BE_TYPE(tag)>,
           blocks_for(queue, count * side * side * block_size, 64), first, count, stride);
  });
}

}  // namespace breakeven::cuda
