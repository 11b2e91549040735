"""breakeven tune -- python examples/programs/transpose.py"""

import cupy

SOURCE = """
extern "C" __global__ void transpose(const double* from, double* to, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < n && y < n) to[x * n + y] = from[y * n + x];
}
"""

n = 4096
matrix = cupy.arange(n * n, dtype="float64").reshape(n, n)
turned = cupy.empty_like(matrix)
transpose = cupy.RawKernel(SOURCE, "transpose")
for _ in range(100):
    transpose((n // 32, n // 32), (32, 32), (matrix, turned, cupy.int32(n)))
print("the second entry is", turned[0, 1])
