#include "ops/overflow.hpp"

#include <fmt/format.h>

#include <cmath>
#include "core/host_copy.hpp"
#include "core/loop.hpp"
#include "numeric/epilogue.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"

namespace breakeven {
namespace {

DType type_that_holds(const Holds& holds, DType dtype) {
  for (const DType wider : {DType::int16, DType::int32, DType::int64, DType::uint64}) {
    if (size_of(wider) >= size_of(dtype) && holds(wider)) return wider;
  }
  return DType::float64;
}

}  // namespace

Range range_in(const ConstView& integers) {
  const std::unique_ptr<Backend> backend = hardware().open(integers.location, nullptr);
  const Loop<1> loop(integers.shape, {&integers.strides});
  Range range;
  loop.for_each_block(
      0, element_count(integers.shape), [&](const auto& offsets, int64_t rows, int64_t cols) {
        const ConstMatrix block{advance(integers.data, integers.dtype, offsets[0]),
                                integers.dtype,
                                rows,
                                cols,
                                loop.row_step(0),
                                loop.step(0)};
        range = range.joined(backend->scan_integers(block, block.block(0, 0, 1, 1))[0]);
      });
  return range;
}

Holds holding(const ProductBound& bound) {
  return [bound](DType type) { return bound.fits(type); };
}

void throw_overflow(const char* operation, const Dims& index, const Accumulator& value, DType dtype,
                    const Holds& holds_all) {
  const auto holds_value = [&](DType type) {
    return value.is_within(Limits::of(type).low, Limits::of(type).high);
  };
  const DType wider = type_that_holds(holds_all ? holds_all : holds_value, dtype);
  const bool may_fit = is_float(wider) && size_of(dtype) < 8 && holds_value(DType::int64);
  throw OverflowError(fmt::format(
      "{}: {} is {}, which does not fit {}; use dtype {}{}, or overflow \"wrap\" for NumPy's low "
      "bits{}",
      operation, index.empty() ? "the result" : "entry " + to_string(index), to_string(value),
      name_of(dtype), name_of(wider), is_float(wider) ? " (rounded)" : "",
      may_fit ? "; 64 bits hold this entry, but perhaps not the others" : ""));
}

Accumulator from_low_bits(uint64_t low, double rounded) {
  const int64_t high = std::llround((rounded - static_cast<double>(low)) * 0x1p-64);
  return Accumulator::extend(Wide<2>{{low, static_cast<uint64_t>(high)}});
}

Accumulator exact_dot(const ConstView& a, const ConstView& b) {
  if (a.location.is_gpu() || b.location.is_gpu()) {
    const ConstView& far = a.location.is_gpu() ? a : b;
    const Array near(far.shape, far.dtype);
    copy_after(nullptr, far, near);
    return exact_dot(near, &far == &a ? b : a);
  }
  const auto bits_at = [](const ConstView& view, int64_t offset) {
    return load_as<uint64_t>(view.data, view.dtype, offset);
  };
  Accumulator sum{};
  const Loop<2> loop(a.shape, {&a.strides, &b.strides});
  loop.for_each_run(0, element_count(a.shape), [&](const auto& offsets, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      sum.add_product(bits_at(a, offsets[0] + i * loop.step(0)), a.dtype != DType::uint64,
                      bits_at(b, offsets[1] + i * loop.step(1)), b.dtype != DType::uint64);
    }
  });
  return sum;
}

}  // namespace breakeven
