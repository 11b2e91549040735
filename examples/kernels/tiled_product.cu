// breakeven tune tiled_product.cu --kernel 'tiled<float>' --param Tile=8,16,32 --size 1000
// The template argument is the block's side.
template <class T, int Tile>
__global__ void tiled(const T* a, const T* b, T* c, int n) {
  __shared__ T a_tile[Tile][Tile];
  __shared__ T b_tile[Tile][Tile];
  const int x = threadIdx.x;
  const int y = threadIdx.y;
  const int col = blockIdx.x * Tile + x;
  const int row = blockIdx.y * Tile + y;
  T sum = 0;
  for (int first = 0; first < n; first += Tile) {
    a_tile[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
    b_tile[y][x] = col < n && first + y < n ? b[(first + y) * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < Tile; ++k) sum += a_tile[y][k] * b_tile[k][x];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}
