#pragma once

#include "core/loop.hpp"
#include "cuda/device.cuh"

namespace breakeven::cuda {

/// A Loop in the form that a kernel takes.
template <int N>
struct DeviceLoop {
  int rank = 0;
  int64_t shape[Dims::max_rank] = {};
  int64_t strides[N][Dims::max_rank] = {};

  DeviceLoop() = default;
  explicit DeviceLoop(const Loop<N>& loop) : rank(loop.shape.size()) {
    for (int axis = 0; axis < rank; ++axis) {
      shape[axis] = loop.shape[axis];
      for (int i = 0; i < N; ++i) strides[i][axis] = loop.strides[i][axis];
    }
  }

  /// Where element `number` lies in each array.
  __device__ std::array<int64_t, N> offsets(int64_t number) const {
    std::array<int64_t, N> result{};
    for (int axis = rank - 1; axis >= 0; --axis) {
      int64_t outer = 0;
      if (axis > 0) {
        // A 64-bit division is several times the cost of a 32-bit one.
        outer = (number | shape[axis]) >> 32 == 0
                    ? static_cast<uint32_t>(number) / static_cast<uint32_t>(shape[axis])
                    : number / shape[axis];
      }
      BE_UNROLL
      for (int i = 0; i < N; ++i) result[i] += (number - outer * shape[axis]) * strides[i][axis];
      number = outer;
    }
    return result;
  }
};

}  // namespace breakeven::cuda
