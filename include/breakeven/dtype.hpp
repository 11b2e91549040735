#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

namespace breakeven {

/// The element types, with NumPy's meanings.
enum class DType : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float32,
  float64,
};

constexpr bool is_float(DType type) { return type >= DType::float32; }
constexpr bool is_signed_integer(DType type) { return type >= DType::int8 && type <= DType::int64; }
constexpr bool is_unsigned_integer(DType type) {
  return type >= DType::uint8 && type <= DType::uint64;
}

/// Bytes per element.
constexpr int size_of(DType type) {
  switch (type) {
    case DType::boolean:
    case DType::int8:
    case DType::uint8: return 1;
    case DType::int16:
    case DType::uint16: return 2;
    case DType::int32:
    case DType::uint32:
    case DType::float32: return 4;
    default: return 8;
  }
}

/// The integer type of 1, 2, 4 or 8 bytes.
constexpr DType integer_dtype(int bytes, bool is_signed) {
  if (bytes == 1) return is_signed ? DType::int8 : DType::uint8;
  if (bytes == 2) return is_signed ? DType::int16 : DType::uint16;
  if (bytes == 4) return is_signed ? DType::int32 : DType::uint32;
  return is_signed ? DType::int64 : DType::uint64;
}

template <class T>
constexpr DType dtype_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "breakeven has no such element type");
  if constexpr (std::is_same_v<std::remove_cv_t<T>, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else {
    return integer_dtype(sizeof(T), std::is_signed_v<T>);
  }
}

/// NumPy's name, such as "int32".
std::string_view name_of(DType type);

/// The inverse of name_of. Throws ValueError.
DType parse_dtype(std::string_view name);

/// The type that NumPy gives to an operation on these two.
DType promote(DType a, DType b);

}  // namespace breakeven
