// Three kernels over 1 GiB, repeated as often as the argument says.
#include <cstdlib>

constexpr int count = 1 << 27;

__global__ void fill(float* x) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) x[i] = static_cast<float>(i * 2654435761U >> 8) / (1 << 24);
}

__global__ void smooth(const float* x, float* y) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i > 0 && i < count - 1) y[i] = (x[i - 1] + x[i] + x[i + 1]) / 3;
}

__global__ void blend(float* x, const float* y) {
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    x[i] += sinf(y[i]);
}

int main(int argc, char** argv) {
  float* x = nullptr;
  float* y = nullptr;
  cudaMalloc(&x, count * sizeof(float));
  cudaMalloc(&y, count * sizeof(float));
  for (long step = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1; step > 0; --step) {
    fill<<<count / 64, 64>>>(x);
    smooth<<<count / 1024, 1024>>>(x, y);
    blend<<<256, 256>>>(x, y);
  }
  return cudaDeviceSynchronize();
}
