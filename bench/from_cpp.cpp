// Makes the wide benchmark's calls through the C++ interface, on arrays that Python owns.
#include <breakeven/breakeven.hpp>

namespace be = breakeven;

namespace {
std::array<be::View, 3> arrays;  // A, B and the result
be::Axes axes;
be::Options options;
}  // namespace

extern "C" {

void set_array(int which, void* data, const char* dtype, int rank, const std::int64_t* shape,
               const std::int64_t* strides, int gpu) {
  arrays[which] = {
      data, be::parse_dtype(dtype), {shape, shape + rank}, {strides, strides + rank}, {gpu}};
}

/// An axis of -1 stands for all.
void set_options(const char* overflow, int axis) {
  options.overflow = be::parse_overflow(overflow);
  axes.summed = axis < 0 ? std::nullopt : std::optional(be::Dims{axis});
}

void run_add() { be::add(arrays[0], arrays[1], arrays[2], options); }
void run_increment() { be::increment(arrays[0], 1, options); }
void run_sum() { be::sum(arrays[0], axes, arrays[2], options); }
void run_matmul() { be::matmul(arrays[0], arrays[1], arrays[2], options); }
}
