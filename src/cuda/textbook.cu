// The kernels that people write first, with the elements per thread as the one thing to tune.
#include <bit>
#include "cuda/device.cuh"
#include "cuda/textbook.hpp"

namespace breakeven::cuda {
namespace {

__device__ int64_t thread_x() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

/// A grid is at most 65535 blocks high, so a taller one goes on along z.
__device__ int64_t thread_y() {
  return int64_t{blockIdx.z * gridDim.y + blockIdx.y} * blockDim.y + threadIdx.y;
}

/// Calls handle(place, Tag<Pack>) on this thread's elements: at once, or else one by one.
template <class T, int Count, class Handle>
__device__ void for_own_elements(const TextbookJob& job, const Handle& handle) {
  const int64_t col = thread_x() * Count;
  if (col >= job.cols || thread_y() >= job.rows) return;
  const int64_t first = thread_y() * job.cols + col;
  if (col + Count <= job.cols && first % Count == 0) return handle(first, Tag<Pack<T, Count>>{});
  for (int i = 0; i < Count && col + i < job.cols; ++i) handle(first + i, Tag<Pack<T, 1>>{});
}

template <class Run, class T>
__device__ Run& run_at(const void* array, int64_t place) {
  return *reinterpret_cast<Run*>(static_cast<T*>(const_cast<void*>(array)) + place);
}

template <class T, int Count, bool IsIncrement>
__global__ void textbook_add(const TextbookJob job) {
  for_own_elements<T, Count>(job, [&](int64_t place, auto tag) {
    using Run = BE_TYPE(tag);
    Run a = run_at<Run, T>(job.a, place);
    const Run b = IsIncrement ? a : run_at<Run, T>(job.b, place);
    BE_UNROLL
    for (size_t i = 0; i < sizeof(Run) / sizeof(T); ++i)
      a.at[i] = plus(a.at[i], IsIncrement ? job.step_as<T>() : b.at[i]);
    run_at<Run, T>(job.out, place) = a;
  });
}

/// A tree in shared memory, then an atomic sum of the blocks, which the last of them delivers.
template <class T, int Count>
__global__ void textbook_sum(const TextbookJob job) {
  using Total = TextbookTotal<T>;
  extern __shared__ uint64_t shared_words[];
  auto* totals = reinterpret_cast<Total*>(shared_words);
  const unsigned mine = threadIdx.y * blockDim.x + threadIdx.x;
  Total total = 0;
  for_own_elements<T, Count>(job, [&](int64_t place, auto tag) {
    const auto run = run_at<BE_TYPE(tag), T>(job.a, place);
    for (const T term : run.at) total += value_of(term);
  });
  totals[mine] = total;
  for (unsigned half = blockDim.x * blockDim.y / 2; half > 0; half /= 2) {
    __syncthreads();
    if (mine < half) totals[mine] += totals[mine + half];
  }
  if (mine != 0) return;
  auto* words = static_cast<unsigned long long*>(job.scratch);
  atomicAdd(reinterpret_cast<Total*>(words), totals[0]);
  __threadfence();
  if (atomicAdd(words + 1, 1) + 1 < uint64_t{gridDim.x} * gridDim.y * gridDim.z) return;
  words[1] = 0;
  *static_cast<TextbookSum<T>*>(job.out) =
      static_cast<TextbookSum<T>>(same_bits<Total>(atomicExch(words, 0)));
}

template <class T, int Count>
__device__ void multiply_entries(const TextbookJob& job, int64_t row, int64_t col) {
  if (row >= job.rows || col >= job.cols) return;
  const T* __restrict__ b = static_cast<const T*>(job.b) + col;
  const T* __restrict__ a[Count];
  BE_UNROLL
  for (int i = 0; i < Count; ++i)
    a[i] = static_cast<const T*>(job.a) + lesser(row + i, job.rows - 1) * job.depth;
  T sums[Count] = {};
  // As far as nvcc unrolls the usual loop over an int.
  constexpr int unrolled = 16 / Count;
#pragma unroll unrolled
  for (int64_t p = 0; p < job.depth; ++p, b += job.cols) {
    BE_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] = plus_product(sums[i], a[i][p], *b);
  }
  BE_UNROLL
  for (int i = 0; i < Count; ++i) {
    if (row + i < job.rows) static_cast<T*>(job.out)[(row + i) * job.cols + col] = sums[i];
  }
}

template <class T, int Count>
__global__ void textbook_matmul(const TextbookJob job) {
  multiply_entries<T, Count>(job, thread_y() * Count, thread_x());
}

template <class T>
__global__ void textbook_matmul_rows(const TextbookJob job) {
  for (int64_t col = 0; col < job.cols; ++col) multiply_entries<T, 1>(job, thread_x(), col);
}

template <class T, int Count>
auto* kernel_for(Op op, bool takes_rows) {
  // Wrapping cannot tell signed from unsigned, which halves the kernels to build.
  using Bits =
      std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>, std::type_identity<T>>::type;
  switch (op) {
    case Op::add: return textbook_add<Bits, Count, false>;
    case Op::increment: return textbook_add<Bits, Count, true>;
    case Op::sum: return textbook_sum<T, Count>;
    case Op::matmul: break;
  }
  return takes_rows ? textbook_matmul_rows<Bits> : textbook_matmul<Bits, Count>;
}

}  // namespace

Kernel find_textbook_kernel(Op op, DType dtype, int per_thread) {
  return visit(dtype, [&](auto tag) {
    using T = BE_TYPE(tag);
    const std::array kernels = {kernel_for<T, 1>(op, per_thread == 0), kernel_for<T, 2>(op, false),
                                kernel_for<T, 4>(op, false), kernel_for<T, 8>(op, false)};
    return reinterpret_cast<Kernel>(kernels.at(std::bit_width<unsigned>(per_thread / 2)));
  });
}

}  // namespace breakeven::cuda
