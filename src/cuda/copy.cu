#include "cuda/strided.cuh"

namespace breakeven::cuda {
namespace {

constexpr int per_thread = 4;

template <class To>
__global__ void copy_elements(const __grid_constant__ DeviceLoop<2> loop, int64_t count,
                              const void* from, DType from_type, To* to) {
  const int64_t first = int64_t{blockIdx.x} * block_size * per_thread + threadIdx.x;
  To values[per_thread];
  int64_t targets[per_thread];
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    const auto offsets = loop.offsets(lesser(first + i * block_size, count - 1));
    targets[i] = offsets[0];
    values[i] = load_as<To>(from, from_type, offsets[1]);
  }
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    if (first + i * block_size < count) to[targets[i]] = values[i];
  }
}

}  // namespace

void copy(const Queue& queue, const ConstView& from, const View& to) {
  const int64_t count = element_count(to.shape);
  if (count == 0) return;
  const Loop<2> loop(to.shape, {&to.strides, &from.strides});
  if (from.dtype == to.dtype && loop.shape.size() == 1 && loop.step(0) == 1 && loop.step(1) == 1) {
    check(
        cudaMemcpyAsync(to.data, from.data, byte_count(to), cudaMemcpyDeviceToDevice, queue.stream),
        "copying");
    return;
  }
  visit(to.dtype, [&](auto tag) {
    using To = BE_TYPE(tag);
    launch(queue, copy_elements<To>, ceil_div(count, block_size * per_thread), DeviceLoop<2>(loop),
           count, from.data, from.dtype, static_cast<To*>(to.data));
  });
}

}  // namespace breakeven::cuda
