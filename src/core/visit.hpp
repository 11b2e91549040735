// Turns a run-time dtype into a template argument, in host and in device code.
#pragma once

#include <algorithm>
#include <breakeven/dtype.hpp>

#include "core/portable.hpp"

namespace breakeven {

/// A bool in a user's array. Any byte but 0 is true, which C++'s bool may not hold.
struct Bool {
  uint8_t byte;
};

template <class T>
struct Tag {
  using Type = T;
};

/// The number that a stored element stands for.
template <class T>
BE_PORTABLE T value_of(T element) {
  return element;
}
BE_PORTABLE uint8_t value_of(Bool element) { return element.byte != 0 ? 1 : 0; }

template <class T>
using ValueType = decltype(value_of(T{}));

/// NumPy's cast. Floats are never cast to integers.
template <class To, class From>
BE_PORTABLE To cast_element(From element) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<uint8_t>(value_of(element) != 0)};
  } else {
    return static_cast<To>(value_of(element));
  }
}

// What the visitors below rely on, beside their switches.
static_assert(std::ranges::count_if(all_dtypes, is_float) == 2, "visit_float needs a new case");
static_assert(std::ranges::all_of(all_dtypes, [](DType type) { return size_of(type) <= 8; }),
              "visit_bits needs a new case");

// The visitors take host lambdas and device lambdas alike.
#ifdef __NVCC__
#define BE_ANY_CALLER _Pragma("nv_exec_check_disable")
#else
#define BE_ANY_CALLER
#endif

/// Calls visitor(Tag<T>) for a type that is bool or an integer.
BE_ANY_CALLER
template <class Visitor>
BE_PORTABLE decltype(auto) visit_integer(DType type, Visitor&& visitor) {
  switch (type) {
    case DType::boolean: return visitor(Tag<Bool>{});
    case DType::int8: return visitor(Tag<std::int8_t>{});
    case DType::int16: return visitor(Tag<std::int16_t>{});
    case DType::int32: return visitor(Tag<std::int32_t>{});
    case DType::int64: return visitor(Tag<std::int64_t>{});
    case DType::uint8: return visitor(Tag<std::uint8_t>{});
    case DType::uint16: return visitor(Tag<std::uint16_t>{});
    case DType::uint32: return visitor(Tag<std::uint32_t>{});
    case DType::uint64:
    case DType::float32:
    case DType::float64: break;
  }
  return visitor(Tag<std::uint64_t>{});
}

BE_ANY_CALLER
template <class Visitor>
BE_PORTABLE decltype(auto) visit_float(DType type, Visitor&& visitor) {
  if (type == DType::float32) return visitor(Tag<float>{});
  return visitor(Tag<double>{});
}

BE_ANY_CALLER
template <class Visitor>
BE_PORTABLE decltype(auto) visit(DType type, Visitor&& visitor) {
  if (is_float(type)) return visit_float(type, visitor);
  return visit_integer(type, visitor);
}

/// Calls visitor(Tag<T>) with the unsigned type of the same size, for code that only moves bits.
BE_ANY_CALLER
template <class Visitor>
BE_PORTABLE decltype(auto) visit_bits(DType type, Visitor&& visitor) {
  switch (size_of(type)) {
    case 1: return visitor(Tag<std::uint8_t>{});
    case 2: return visitor(Tag<std::uint16_t>{});
    case 4: return visitor(Tag<std::uint32_t>{});
    default: return visitor(Tag<std::uint64_t>{});
  }
}

/// The element type that a visitor was called for.
#define BE_TYPE(tag) typename decltype(tag)::Type

/// Reads an element of any type as T, which it must be castable to.
template <class T>
BE_PORTABLE T load_as(const void* data, DType dtype, int64_t offset) {
  const auto load = [&](auto tag) {
    return cast_element<T>(static_cast<const BE_TYPE(tag)*>(data)[offset]);
  };
  if constexpr (std::is_floating_point_v<T>) {
    return visit(dtype, load);
  } else {
    return visit_integer(dtype, load);
  }
}

/// Stores as many of the low bits as the element has.
BE_PORTABLE void store_bits(void* data, DType dtype, int64_t offset, uint64_t bits) {
  visit_bits(dtype, [&](auto tag) {
    static_cast<BE_TYPE(tag)*>(data)[offset] = static_cast<BE_TYPE(tag)>(bits);
  });
}

}  // namespace breakeven
