// breakeven compare stencil.cu --cpu smooth_cpu --size 1920x1080
// Neither side writes the border.
__host__ __device__ float mean_around(const float* in, int place, int width) {
  return (in[place - 1] + in[place + 1] + in[place - width] + in[place + width]) / 4;
}

__global__ void smooth(const float* in, float* out, int width, int height) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x;
  const int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && y > 0 && x < width - 1 && y < height - 1)
    out[y * width + x] = mean_around(in, y * width + x, width);
}

void smooth_cpu(const float* in, float* out, int width, int height) {
  for (int y = 1; y < height - 1; ++y) {
    for (int x = 1; x < width - 1; ++x) out[y * width + x] = mean_around(in, y * width + x, width);
  }
}
