// Single numbers, from and to text.
#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <breakeven/scalar.hpp>
#include <charconv>
#include <cstring>
#include <optional>
#include <string>

namespace breakeven::io {

/// Reads a plainly written number from the start of [at, end). Returns its end, or null.
inline const char* read_plain(const char* at, const char* end, char /*decimal*/,
                              std::int64_t& value) {
  constexpr int safe_digits = 18;
  if (at == end) return nullptr;
  const std::uint64_t minus = *at == '-';
  const char* first = at + minus;
  std::uint64_t size = 0;
  at = first;
  if (end - at >= 8) {
    // Up to eight digits at once, since a loop's end would be mispredicted for nearly every number.
    std::uint64_t digits = 0;
    std::memcpy(&digits, at, 8);
    digits ^= 0x3030303030303030;
    const int count =
        std::countr_zero((digits | (digits + 0x7676767676767676)) & 0x8080808080808080) / 8;
    if (count == 0) return nullptr;
    size = fast_float::parse_eight_digits_unrolled(digits << (64 - 8 * count) | 0x3030303030303030);
    at += count;
  }
  for (; at != end && static_cast<unsigned>(*at - '0') < 10; ++at) size = 10 * size + (*at - '0');
  value = static_cast<std::int64_t>((size ^ -minus) + minus);
  return at == first || at - first > safe_digits ? nullptr : at;
}

inline const char* read_plain(const char* at, const char* end, char /*decimal*/,
                              std::uint64_t& value) {
  const auto result = std::from_chars(at, end, value);
  return result.ec == std::errc{} ? result.ptr : nullptr;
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
  bool is_unsigned = false;  ///< `whole` holds its bits as a uint64
  bool is_gap = false;
  bool is_money = false;

  static Number parse(std::string_view cell, char decimal);

  /// Also as tables show them: with thousands marks or a currency sign, True and False, or a gap
  /// for NaN. With no decimal mark, whatever has a point or a comma is left unread.
  static Number parse_formatted(std::string_view cell, char decimal, char delimiter);

  bool is_numeric() const { return kind < Kind::empty && !is_gap; }

  template <class Value>
  bool is() const {
    return std::is_unsigned_v<Value>
               ? is_unsigned
               : kind <= (std::is_integral_v<Value> ? Kind::whole : Kind::real);
  }
  template <class Value>
  Value as() const {
    return std::is_integral_v<Value> ? static_cast<Value>(whole) : static_cast<Value>(real);
  }

  /// Why a cell that parsed so is not of the wanted type.
  std::string fault(std::string_view cell) const;
};

/// Without blanks at its ends, and without quotes.
std::string_view bare(std::string_view cell);

/// With either decimal mark.
bool is_number(std::string_view cell, char delimiter);
bool is_bool(std::string_view cell);
bool is_digits(std::string_view text);
inline bool has_digit(std::string_view text) {
  return text.find_first_of("0123456789") != std::string_view::npos;
}
constexpr bool is_year(std::int64_t number) { return number >= 1800 && number <= 2200; }

/// Such as #N/A, #DIV/0!, and the ##### of a narrow column.
bool is_sheet_error(std::string_view cell);

/// A whole number, or else a float. Throws ValueError.
Scalar parse_scalar(std::string_view text);

/// Reads a mark or its name, for the option `decimal` or `delimiter`. Throws ValueError.
std::optional<char> parse_mark(std::string_view option, std::string_view text);

/// One element, in the fewest digits that tell it from its type's others.
std::string format_element(const ConstView& array, const Dims& index);

}  // namespace breakeven::io
