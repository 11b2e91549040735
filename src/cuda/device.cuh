// Small tools that the kernels share.
#pragma once

#include <cuda_runtime.h>

#include "core/visit.hpp"
#include "cuda/handles.hpp"
#include "cuda/kernels.hpp"

namespace breakeven::cuda {

constexpr int warp_size = 32;
constexpr int block_size = 256;
constexpr int block_warps = block_size / warp_size;
constexpr unsigned all_lanes = 0xffffffff;

/// Neighbouring elements that move in one access of up to 16 bytes.
template <class T, int Count>
struct alignas(sizeof(T) * Count < 16 ? sizeof(T) * Count : 16) Pack {
  T at[Count];
};

template <class T>
BE_PORTABLE bool is_aligned_for(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(T) == 0;
}

template <class... Parameters, class... Arguments>
void launch(const Queue& queue, void (*kernel)(Parameters...), dim3 grid,
            const Arguments&... arguments) {
  kernel<<<grid, block_size, 0, queue.stream>>>(arguments...);
  check(cudaGetLastError(), "launching a kernel");
}

/// Enough blocks for `threads`, but no more than fill the GPU `waves` times.
inline unsigned blocks_for(const Queue& queue, int64_t threads, int waves = 1) {
  const int64_t resident = int64_t{queue.multiprocessors} * (2048 / block_size);
  return static_cast<unsigned>(
      greater<int64_t>(1, lesser(ceil_div(threads, block_size), resident * waves)));
}

__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * block_size + threadIdx.x; }
__device__ inline int64_t thread_total() { return int64_t{gridDim.x} * block_size; }

/// Merges the values of a block's threads whose numbers differ by multiples of `near` below `far`,
/// always in the same order. The result is in the lowest of each such group. Both are powers of
/// two.
template <class Value, class Merge>
__device__ Value merge_across(Value value, int near, int far, Merge merge) {
  static_assert(sizeof(Value) % 4 == 0);
  constexpr int words = sizeof(Value) / 4;
  using Words = std::array<uint32_t, words>;
  for (int gap = near; gap < lesser(far, warp_size); gap *= 2) {
    auto other = same_bits<Words>(value);
    BE_UNROLL
    for (int i = 0; i < words; ++i) other[i] = __shfl_xor_sync(all_lanes, other[i], gap);
    merge(value, same_bits<Value>(other));
  }
  if (far <= warp_size || near >= far) return value;

  // A value too large for every thread to share is only ever merged across whole warps.
  constexpr int kept_lanes = sizeof(Value) <= 64 ? warp_size : 1;
  __shared__ Words shared[block_warps][kept_lanes];
  const int warp = threadIdx.x / warp_size;
  const int lane = threadIdx.x % warp_size;
  const int warp_gap = greater(1, near / warp_size);
  __syncthreads();
  if (lane < kept_lanes) shared[warp][lane] = same_bits<Words>(value);
  __syncthreads();
  if (static_cast<int>(threadIdx.x) % far < near) {
    for (int other = warp_gap; other < far / warp_size; other += warp_gap) {
      merge(value, same_bits<Value>(shared[warp + other][lane % kept_lanes]));
    }
  }
  return value;
}

__device__ inline void report(const OverflowReport& overflow, int64_t first) {
  // The plain read spares the atomic when nearly every entry overflows.
  if (first == no_overflow || first >= *static_cast<volatile long long*>(overflow.first)) return;
  if (atomicMin(overflow.first, static_cast<long long>(first)) == no_overflow) *overflow.flag = 1;
}

}  // namespace breakeven::cuda
