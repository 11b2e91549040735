// breakeven tune examples/programs/reduction.cu --run
#include "common.cuh"

__device__ float total;

__device__ float sum_over_block(float mine) {
  extern __shared__ float sums[];
  sums[threadIdx.x] = mine;
  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  return sums[0];
}

__global__ void sum_blocks(const float* values, float* partial) {
  const float sum = sum_over_block(values[blockIdx.x * blockDim.x + threadIdx.x]);
  if (threadIdx.x == 0) partial[blockIdx.x] = sum;
}

__global__ void sum_partial(const float* partial, int count) {
  float mine = 0;
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) mine += partial[i];
  const float sum = sum_over_block(mine);
  if (threadIdx.x == 0) total = sum;
}

int main() {
  const int blocks = 1 << 17;
  float* partial = on_gpu<float>(blocks);
  sum_blocks<<<blocks, 256, 256 * sizeof(float)>>>(on_gpu(random_floats(256 * blocks)), partial);
  sum_partial<<<1, 64, 64 * sizeof(float)>>>(partial, blocks);
  float sum = 0;
  check(cudaMemcpyFromSymbol(&sum, total, sizeof sum));
  std::printf("the sum is %g\n", sum);
}
