#include <fmt/ranges.h>

#include <algorithm>
#include <breakeven/dtype.hpp>
#include <breakeven/errors.hpp>
#include <ranges>
#include <tuple>

namespace breakeven {

std::string_view name_of(DType type) { return traits_of(type).name; }

DType parse_dtype(std::string_view name) {
  const auto names = all_dtypes | std::views::transform([](DType type) { return name_of(type); });
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw ValueError(fmt::format("dtype '{}' is not one of {}", name, fmt::join(names, ", ")));
  return all_dtypes[found - names.begin()];
}

DType promote(DType a, DType b) {
  const auto holds = [](DType wide, DType type) {
    const bool is_alike = traits_of(wide).kind == traits_of(type).kind;
    switch (traits_of(type).kind) {
      case DTypeKind::none:
      case DTypeKind::boolean: return true;
      case DTypeKind::signed_integer:
      case DTypeKind::unsigned_integer:
        // A float or a sign needs room beside an integer's bits, except that float64 must do for
        // all.
        if (!is_alike && !is_unsigned_integer(wide))
          return size_of(wide) > size_of(type) || wide == DType::float64;
        break;
      case DTypeKind::real: break;
    }
    return is_alike && size_of(wide) >= size_of(type);
  };
  if (a == b) return a;
  // Integers come before floats, each by size.
  const auto rank = [&](DType type) {
    return std::tuple(!holds(type, a) || !holds(type, b), is_float(type), size_of(type));
  };
  return std::ranges::min(all_dtypes, {}, rank);
}

}  // namespace breakeven
