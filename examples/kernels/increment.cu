// breakeven tune increment.cu --size 512x2014
// It has no bounds check, so a block that does not divide the size writes past the end.
__global__ void increment(int* values, int step = 1) {
  values[blockIdx.x * blockDim.x + threadIdx.x] += step;
}
