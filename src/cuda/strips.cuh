// Shares strided arrays among threads, so that each finds its place once for several elements.
#pragma once

#include "cuda/strided.cuh"

namespace breakeven::cuda {

template <class T>
constexpr int strip_length = sizeof(T) <= 2 ? 16 : (sizeof(T) <= 8 ? 8 : 4);

/// A thread takes a strip: elements at equal steps along one axis. Neighbouring threads are
/// neighbours in the first array's memory.
template <int N>
class Strips {
 public:
  struct Strip {
    std::array<int64_t, N + 2>
        starts;  ///< in each array; then its number, and its place on the axis
    int count;
  };

  Strips(const Loop<N>& loop, int length) : length_(length) {
    const int inner = loop.shape.size() - 1;
    int axis = static_cast<int>(std::ranges::max_element(loop.shape) - loop.shape.begin());
    // An operand that is dense along another axis is read in whole sectors along that one, unless
    // the axes inside it are so short that a warp runs along it anyway. A sparse one that repeats
    // along another axis is read once for the strip.
    const Dims numbering = row_major_strides(loop.shape);
    bool is_across = false;
    for (int i = 1; i < N && !is_across; ++i) {
      int64_t least = magnitude(loop.step(i));
      for (int other = 0; other < inner; ++other) {
        const int64_t stride = magnitude(loop.strides[i][other]);
        if ((stride == 0 && least < 2) || stride >= least || loop.shape[other] < 4 ||
            numbering[other] <= 16)
          continue;
        least = stride;
        axis = other;
        is_across = true;
      }
    }
    extent_ = loop.shape[axis];
    const int64_t strips = ceil_div(extent_, length);
    // A long axis is cut into tiles, so that a block stays within one stretch of memory.
    const bool is_tiled = !is_across && strips > 8 * block_size && inner + 1 < Dims::max_rank;
    gap_ = is_across ? 1 : (is_tiled ? block_size : strips);

    // With `scale` places on `source` for each step.
    const auto append_axis = [&](int source, int64_t extent, int64_t scale) {
      const int at = starts_.rank++;
      starts_.shape[at] = extent;
      threads_ *= extent;
      for (int i = 0; i <= N; ++i)
        starts_.strides[i][at] = scale * (i < N ? loop.strides[i] : numbering)[source];
      starts_.strides[N + 1][at] = source == axis ? scale : 0;
    };
    for (int each = 0; each <= inner; ++each) {
      if (each != axis) {
        append_axis(each, loop.shape[each], 1);
      } else if (is_tiled) {
        append_axis(axis, ceil_div(strips, gap_), gap_ * length);
        append_axis(axis, gap_, 1);
      } else {
        append_axis(axis, strips, is_across ? length : 1);
      }
    }
    for (int i = 0; i <= N; ++i) steps_[i] = (i < N ? loop.strides[i] : numbering)[axis] * gap_;
  }

  int64_t blocks() const { return ceil_div(threads_, block_size); }

  /// Within a strip, in array `i`. Array N is the elements' numbers.
  __device__ int64_t step(int i) const { return steps_[i]; }

  __device__ Strip mine() const {
    Strip strip{starts_.offsets(thread_number()), thread_number() < threads_ ? length_ : 0};
    const int64_t room = extent_ - strip.starts[N + 1];
    while (strip.count > 0 && (strip.count - 1) * gap_ >= room) --strip.count;
    return strip;
  }

  /// Calls body(strip). A full one has a constant count, which spares a test for each element.
  template <int Length, class Body>
  __device__ void with_mine(const Body& body) const {
    const Strip strip = mine();
    strip.count == Length ? body(FullStrip<Length>{strip.starts}) : body(strip);
  }

  /// Reads a strip of array `i`, whose type must be castable to T.
  template <class T>
  __device__ void load(const auto& strip, int i, const void* data, DType dtype,
                       T (&values)[strip_length<T>]) const {
    const auto load_all = [&](auto tag) {
      const auto* source = static_cast<const BE_TYPE(tag)*>(data) + strip.starts[i];
      BE_TYPE(tag) elements[strip_length<T>] = {};
      BE_UNROLL
      for (int at = 0; at < strip_length<T>; ++at, source += steps_[i]) {
        if (at < strip.count) elements[at] = *source;
      }
      BE_UNROLL
      for (int at = 0; at < strip_length<T>; ++at) values[at] = cast_element<T>(elements[at]);
    };
    if constexpr (std::is_floating_point_v<T>) {
      visit(dtype, load_all);
    } else {
      visit_integer(dtype, load_all);
    }
  }

 private:
  template <int Length>
  struct FullStrip {
    static constexpr int count = Length;
    std::array<int64_t, N + 2> starts;
  };

  DeviceLoop<N + 2> starts_;
  int64_t steps_[N + 1] = {};
  int64_t extent_;
  int64_t gap_;
  int64_t threads_ = 1;
  int length_;
};

}  // namespace breakeven::cuda
