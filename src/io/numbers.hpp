// Single numbers, from and to text.
#pragma once

#include <fast_float/fast_float.h>

#include <breakeven/scalar.hpp>
#include <string>

namespace breakeven::io {

/// Reads a plainly written number from the start of [at, end). Returns its end, or null.
inline const char* read_plain(const char* at, const char* end, char /*decimal*/,
                              std::int64_t& value) {
  constexpr int safe_digits = 18;
  const bool is_negative = at != end && *at == '-';
  const char* first = at + (is_negative ? 1 : 0);
  std::uint64_t size = 0;
  for (at = first; at != end && static_cast<unsigned>(*at - '0') < 10; ++at)
    size = 10 * size + (*at - '0');
  value = static_cast<std::int64_t>(is_negative ? -size : size);
  return at == first || at - first > safe_digits ? nullptr : at;
}

inline const char* read_plain(const char* at, const char* end, char decimal, double& value) {
  const auto result = fast_float::from_chars_advanced(
      at, end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
  return result.ec == std::errc{} && result.ptr[-1] != ',' ? result.ptr : nullptr;
}

/// A cell in any of the ways that people and programs write numbers.
struct Number {
  enum class Kind : std::uint8_t { whole, long_whole, real, too_large, empty, other };
  Kind kind = Kind::other;
  std::int64_t whole = 0;
  double real = 0;

  static Number parse(std::string_view cell, char decimal);
  bool is_numeric() const { return kind < Kind::empty; }

  template <class Value>
  Value as() const {
    if constexpr (std::is_integral_v<Value>) {
      return whole;
    } else {
      return real;
    }
  }

  /// Why a cell that parsed so is not of the wanted type.
  std::string fault(std::string_view cell) const;
};

/// Without blanks at its ends, and without quotes.
std::string_view bare(std::string_view cell);

/// A whole number, or else a float. Throws ValueError.
Scalar parse_scalar(std::string_view text);

/// Reads point or comma, as words or as marks. Throws ValueError.
char parse_decimal(std::string_view text);

/// One element, in the fewest digits that tell it from its type's others.
std::string format_element(const ConstView& array, const Dims& index);

}  // namespace breakeven::io
