// breakeven tune examples/programs/sparse_product.cu --run
#include "common.cuh"

struct Csr {
  int rows;
  const int* starts;
  const int* columns;
  const float* values;
};

__global__ void sparse_product(const Csr* matrix, const float* x, float* y) {
  const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= matrix->rows) return;
  float sum = 0;
  for (int at = matrix->starts[row]; at < matrix->starts[row + 1]; ++at)
    sum += matrix->values[at] * x[matrix->columns[at]];
  y[row] = sum;
}

int main() {
  const int rows = 1 << 20;
  std::vector<int> starts = {0};
  std::vector<int> columns;
  for (int row = 0; row < rows; ++row) {
    const int length = row % 997 == 0 ? 300 : 1 + row % 11;
    for (int i = 0; i < length; ++i) columns.push_back((row + 37 * i * i) % rows);
    starts.push_back(static_cast<int>(columns.size()));
  }
  const Csr* matrix =
      on_gpu<Csr>({{rows, on_gpu(starts), on_gpu(columns), on_gpu(random_floats(columns.size()))}});
  const float* x = on_gpu(random_floats(rows));
  float* y = on_gpu<float>(rows);
  for (int step = 0; step < 2000; ++step) sparse_product<<<rows / 1024, 1024>>>(matrix, x, y);
  print_first(y);
}
