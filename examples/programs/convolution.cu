// breakeven tune examples/programs/convolution.cu --run
#include "common.cuh"

constexpr int radius = 2;
__constant__ float mask[2 * radius + 1][2 * radius + 1];

__global__ void convolve(const float* image, float* blurred, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  float sum = 0;
  for (int down = -radius; down <= radius; ++down) {
    for (int along = -radius; along <= radius; ++along) {
      if (y + down >= 0 && y + down < height && x + along >= 0 && x + along < width)
        sum += mask[down + radius][along + radius] * image[(y + down) * width + x + along];
    }
  }
  blurred[y * width + x] = sum;
}

int main() {
  const int width = 3840;
  const int height = 2160;
  check(cudaMemcpyToSymbol(mask, random_floats(25).data(), sizeof mask));
  float* blurred = on_gpu<float>(width * height);
  convolve<<<dim3(width / 4, height / 8), dim3(4, 8)>>>(on_gpu(random_floats(width * height)),
                                                        blurred, width, height);
  print_first(blurred);
}
