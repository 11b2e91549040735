// breakeven tune examples/programs/gelu.cu --run
#include <cuda_bf16.h>

#include "common.cuh"

__global__ void gelu(__nv_bfloat16* values, int count) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    const float x = values[i];
    values[i] = 0.5F * x * (1 + erff(0.70710678F * x));
  }
}

int main() {
  const std::vector<float> floats = random_floats(1 << 24);
  __nv_bfloat16* values = on_gpu(std::vector<__nv_bfloat16>(floats.begin(), floats.end()));
  gelu<<<64, 128>>>(values, 1 << 24);
  print_first(values);
}
