#include "cuda/strips.cuh"

namespace breakeven::cuda {
namespace {

template <class To>
__global__ void copy_strips(const __grid_constant__ Strips<2> strips, const void* from,
                            DType from_type, To* to, std::array<double, 2> expected,
                            OverflowReport surprise) {
  const auto strip = strips.mine();
  To values[strip_length<To>];
  strips.load(strip, 1, from, from_type, values);
  if constexpr (std::is_same_v<To, double>) {
    bool is_surprised = false;
    BE_UNROLL
    for (const double value : values) is_surprised |= value < expected[0] || value > expected[1];
    if (is_surprised) report(surprise, 0);
  }
  to += strip.starts[0];
  BE_UNROLL
  for (int i = 0; i < strip_length<To>; ++i, to += strips.step(0)) {
    if (i < strip.count) *to = values[i];
  }
}

}  // namespace

void copy(const Queue& queue, const ConstView& from, const View& to,
          std::optional<Limits> expected) {
  const int64_t count = element_count(to.shape);
  if (count == 0) return;
  const Loop<2> loop(to.shape, {&to.strides, &from.strides});
  if (from.dtype == to.dtype && loop.shape.size() == 1 && loop.step(0) == 1 && loop.step(1) == 1) {
    check(
        cudaMemcpyAsync(to.data, from.data, byte_count(to), cudaMemcpyDeviceToDevice, queue.stream),
        "copying");
    return;
  }
  std::array ends{-infinity, infinity};
  if (expected) ends = {static_cast<double>(expected->low), static_cast<double>(expected->high)};
  visit(to.dtype, [&](auto tag) {
    using To = BE_TYPE(tag);
    const Strips strips(loop, strip_length<To>);
    launch(queue, copy_strips<To>, strips.blocks(), strips, from.data, from.dtype,
           static_cast<To*>(to.data), ends, queue.surprise);
  });
}

}  // namespace breakeven::cuda
