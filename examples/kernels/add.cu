// breakeven compare add.cu --kernel add_gpu --cpu add_cpu --size 1e6
// A whole program, as it is usually written. breakeven never runs its main().
#include <cstdio>

__global__ void add_gpu(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

void add_cpu(const float* a, const float* b, float* c, int n) {
  for (int i = 0; i < n; ++i) c[i] = a[i] + b[i];
}

int main() {
  const int n = 1000;
  float* a = nullptr;
  cudaMallocManaged(&a, 2 * n * sizeof(float));
  for (int i = 0; i < n; ++i) a[i] = 1;
  add_gpu<<<(n + 255) / 256, 256>>>(a, a, a + n, n);
  cudaDeviceSynchronize();
  std::printf("%g\n", a[n]);
}
