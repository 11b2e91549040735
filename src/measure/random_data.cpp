#include "measure/random_data.hpp"

#include <breakeven/operations.hpp>

#include <cmath>
#include <numbers>
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "cpu/isa.hpp"

namespace breakeven::measure {
namespace {

/// SplitMix64, which any thread can enter at any place.
BE_PORTABLE uint64_t random_bits(uint64_t seed, uint64_t place) {
  uint64_t bits = (seed << 48) + place + 1;
  bits *= 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

/// Box and Muller's transform, by series that vectorise. They are good to four figures.
template <class Float>
BE_PORTABLE Float normal(uint64_t bits) {
  const auto word = [&](int shift) { return static_cast<int32_t>(bits >> shift & 0x7fffffff); };
  const auto uniform = same_bits<int32_t>(static_cast<float>(word(32) | 1));
  const Float fraction = same_bits<float>((uniform & 0x7fffff) | 0x3f800000);
  const Float z = (2 - fraction) / (2 + fraction);
  const Float minus_log = static_cast<Float>(157 - (uniform >> 23)) * std::numbers::ln2_v<Float> +
                          2 * z * (1 + z * z * (Float{1} / 3 + z * z / 5));
  const Float angle =
      static_cast<Float>(word(0) - 0x40000000) * Float{0x1p-31} * std::numbers::pi_v<Float>;
  const Float square = angle * angle;
  const Float sine =
      angle *
      (1 - square * (Float{1} / 6 - square * (Float{1} / 120 - square * (Float{1} / 5040))));
  return std::sqrt(2 * std::abs(minus_log)) * sine;
}

template <class Element>
BE_PORTABLE Element random_element(uint64_t bits, Fill fill) {
  if constexpr (std::is_floating_point_v<Element>) {
    const auto value = normal<Element>(bits);
    return fill.is_positive ? std::abs(value) : value;
  } else if constexpr (std::is_same_v<Element, Bool>) {
    return {static_cast<uint8_t>(bits & 1)};
  } else {
    return static_cast<Element>(fill.values == 0 ? bits : (bits >> 32) * fill.values >> 32);
  }
}

}  // namespace

void fill_randomly(const View& out, uint64_t seed, Fill fill) {
  visit(out.dtype, [&](auto tag) {
    auto* elements = static_cast<BE_TYPE(tag)*>(out.data);
    parallel_ranges(element_count(out.shape), 16 * kibibyte, [&](int64_t first, int64_t last) {
      cpu::vectorized([=] {
        for (int64_t i = first; i < last; ++i)
          elements[i] = random_element<BE_TYPE(tag)>(random_bits(seed, i), fill);
      });
    });
  });
}

Array random_array(const Dims& shape, DType dtype, uint64_t seed, Fill fill, Location location) {
  Array near(shape, dtype);
  fill_randomly(near, seed, fill);
  if (!location.is_gpu()) return near;
  Array far(shape, dtype, location);
  copy(near, far);
  return far;
}

}  // namespace breakeven::measure
