#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace breakeven {

/// The element types, with NumPy's meanings. Journals store their numbers, so a new one goes last.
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

/// As NumPy's letters.
enum class DTypeKind : char {
  none = 0,
  boolean = 'b',
  signed_integer = 'i',
  unsigned_integer = 'u',
  real = 'f'
};

struct DTypeTraits {
  const char* name;  ///< NumPy's
  DTypeKind kind;
  int bytes;
};

/// The one description of each type.
constexpr DTypeTraits traits_of(DType type) {
  switch (type) {
    case DType::boolean: return {"bool", DTypeKind::boolean, 1};
    case DType::int8: return {"int8", DTypeKind::signed_integer, 1};
    case DType::int16: return {"int16", DTypeKind::signed_integer, 2};
    case DType::int32: return {"int32", DTypeKind::signed_integer, 4};
    case DType::int64: return {"int64", DTypeKind::signed_integer, 8};
    case DType::uint8: return {"uint8", DTypeKind::unsigned_integer, 1};
    case DType::uint16: return {"uint16", DTypeKind::unsigned_integer, 2};
    case DType::uint32: return {"uint32", DTypeKind::unsigned_integer, 4};
    case DType::uint64: return {"uint64", DTypeKind::unsigned_integer, 8};
    case DType::float32: return {"float32", DTypeKind::real, 4};
    case DType::float64: return {"float64", DTypeKind::real, 8};
  }
  return {"", DTypeKind::none, 8};
}

constexpr auto all_dtypes = [] {
  constexpr int count = [] {
    int found = 0;
    while (traits_of(static_cast<DType>(found)).kind != DTypeKind::none) ++found;
    return found;
  }();
  std::array<DType, count> all{};
  for (int i = 0; i < count; ++i) all[i] = static_cast<DType>(i);
  return all;
}();

namespace detail {
/// Four bits for each type. A kernel reads a trait with one shift, where a switch would branch.
template <class Trait>
consteval std::uint64_t packed(Trait trait) {
  static_assert(all_dtypes.size() <= 16);
  std::uint64_t bits = 0;
  for (const DType type : all_dtypes)
    bits |= static_cast<std::uint64_t>(trait(traits_of(type))) << 4 * static_cast<int>(type);
  return bits;
}
template <DTypeKind Wanted>
constexpr std::uint64_t of_kind = packed([](DTypeTraits traits) { return traits.kind == Wanted; });
constexpr std::uint64_t sizes_less_one =
    packed([](DTypeTraits traits) { return traits.bytes - 1; });
constexpr int unpacked(std::uint64_t bits, DType type) {
  return static_cast<int>(bits >> 4 * static_cast<int>(type) & 15);
}
}  // namespace detail

constexpr bool is_float(DType type) {
  return detail::unpacked(detail::of_kind<DTypeKind::real>, type) != 0;
}
constexpr bool is_signed_integer(DType type) {
  return detail::unpacked(detail::of_kind<DTypeKind::signed_integer>, type) != 0;
}
constexpr bool is_unsigned_integer(DType type) {
  return detail::unpacked(detail::of_kind<DTypeKind::unsigned_integer>, type) != 0;
}

/// Bytes per element.
constexpr int size_of(DType type) { return detail::unpacked(detail::sizes_less_one, type) + 1; }

constexpr std::optional<DType> find_dtype(DTypeKind kind, std::int64_t bytes) {
  for (const DType type : all_dtypes) {
    if (traits_of(type).kind == kind && size_of(type) == bytes) return type;
  }
  return std::nullopt;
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
