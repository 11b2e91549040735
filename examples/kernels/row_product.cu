// breakeven tune row_product.cu --cpu multiply_cpu --size rows=40000,width=20,cols=30
// One thread a row, in a grid-stride loop, so the grid is swept too.
__global__ void multiply_rows(int* a, int* b, int* c, int rows, int width, int cols) {
  for (int row = blockIdx.x * blockDim.x + threadIdx.x; row < rows; row += gridDim.x * blockDim.x) {
    for (int col = 0; col < cols; ++col) {
      c[row * cols + col] = 0;
      for (int k = 0; k < width; ++k) c[row * cols + col] += a[row * width + k] * b[k * cols + col];
    }
  }
}

void multiply_cpu(int rows, int width, int cols, const int* left, const int* right, int* result) {
  for (int row = 0; row < rows; ++row) {
    for (int k = 0; k < width; ++k) {
      for (int col = 0; col < cols; ++col)
        result[row * cols + col] += left[row * width + k] * right[k * cols + col];
    }
  }
}
