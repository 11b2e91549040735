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

/// Box and Muller's transform.
template <class Float>
Float normal(uint64_t bits) {
  const auto uniform = [](uint64_t word) {
    return static_cast<Float>(static_cast<double>(word + 1) * 0x1p-32);
  };
  return std::sqrt(-2 * std::log(uniform(bits >> 32))) *
         std::cos(2 * std::numbers::pi_v<Float> * uniform(bits & 0xffffffff));
}

template <class Element>
BE_PORTABLE Element random_element(uint64_t bits, Fill fill) {
  if constexpr (std::is_floating_point_v<Element>) {
    return fill.is_positive ? std::abs(normal<Element>(bits)) : normal<Element>(bits);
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
