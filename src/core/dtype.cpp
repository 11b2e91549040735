#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <breakeven/dtype.hpp>
#include <breakeven/errors.hpp>

namespace breakeven {
namespace {

constexpr std::array<std::string_view, 11> dtype_names = {"bool",   "int8",    "int16",  "int32",
                                                          "int64",  "uint8",   "uint16", "uint32",
                                                          "uint64", "float32", "float64"};

}  // namespace

std::string_view name_of(DType type) { return dtype_names[static_cast<int>(type)]; }

DType parse_dtype(std::string_view name) {
  const auto* found = std::ranges::find(dtype_names, name);
  if (found == dtype_names.end()) {
    throw ValueError(
        fmt::format("dtype '{}' is not one of {}", name, fmt::join(dtype_names, ", ")));
  }
  return static_cast<DType>(found - dtype_names.begin());
}

DType promote(DType a, DType b) {
  // In the enumeration bool comes first, then signed, unsigned and float types, each by size.
  if (b < a) std::swap(a, b);
  if (a == b || a == DType::boolean) return b;
  if (is_float(b)) return size_of(a) <= 2 ? b : DType::float64;
  if (is_signed_integer(a) == is_signed_integer(b)) return b;
  if (size_of(a) > size_of(b)) return a;
  return b == DType::uint64 ? DType::float64 : integer_dtype(2 * size_of(b), true);
}

}  // namespace breakeven
