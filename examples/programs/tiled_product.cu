// breakeven tune examples/programs/tiled_product.cu --run --param TILE=16,32
#include "common.cuh"

#define TILE 8

__global__ void tiled_product(const float* a, const float* b, float* c, int n) {
  __shared__ float a_tile[TILE][TILE];
  __shared__ float b_tile[TILE][TILE];
  const unsigned row = blockIdx.y * blockDim.y + threadIdx.y;
  const unsigned col = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int first = 0; first < n; first += TILE) {
    a_tile[threadIdx.y][threadIdx.x] = a[row * n + first + threadIdx.x];
    b_tile[threadIdx.y][threadIdx.x] = b[(first + threadIdx.y) * n + col];
    __syncthreads();
    for (int i = 0; i < TILE; ++i) sum += a_tile[threadIdx.y][i] * b_tile[i][threadIdx.x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

int main() {
  const int n = 2048;
  const std::vector<float> values = random_floats(n * n);
  float* c = on_gpu<float>(n * n);
  tiled_product<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(on_gpu(values), on_gpu(values), c,
                                                                n);
  print_first(c);
}
