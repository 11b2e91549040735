// nvcc examples/programs/careless.cu -o careless && breakeven trace --html careless.html --
// ./careless
#include "common.cuh"

__global__ void relax(float* values, const float* weights, int count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += weights[i] * (1 - values[i]);
}

int main() {
  const int count = 1 << 24;
  std::vector<float> values = random_floats(count);
  const std::vector<float> weights = random_floats(count + 1);
  for (int step = 0; step < 20; ++step) {
    float* far_values = on_gpu(values);
    float* far_weights = on_gpu(weights);
    for (int first = 0; first < count; first += 1 << 14)
      relax<<<64, 256>>>(far_values + first, far_weights + first, 1 << 14);
    check(cudaMemcpy(values.data(), far_values, count * sizeof(float), cudaMemcpyDeviceToHost));
    check(cudaFree(far_values));
    check(cudaFree(far_weights));
  }
  std::printf("the first entry is %g\n", values[0]);
}
