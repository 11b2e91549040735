// Single numbers, from and to text.
#pragma once

#include <fast_float/fast_float.h>

#include <bit>
#include <breakeven/scalar.hpp>
#include <cstring>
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
