#include "io/numbers.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "core/visit.hpp"

namespace breakeven::io {
namespace {

constexpr std::string_view no_break_space = "\u00A0";
constexpr std::string_view minus_sign = "\u2212";

bool is_missing(std::string_view cell) {
  return std::ranges::count(std::array{"NA", "N/A", "n/a", "#N/A", "#NV", "<NA>", "NA_real_"},
                            cell) > 0;
}

bool reads_whole(std::string_view text, auto& value) {
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  return status == std::errc{} && end == text.end();
}

/// Only where they stand after every third digit, or as in India after every second but the last.
bool drop_thousands_marks(std::string& text, std::string_view mark, char decimal) {
  const size_t first = text.find_first_of("0123456789");
  const size_t end = lesser(text.find(decimal), text.size());
  if (first > end || text[first] == '0' || text.find_first_of("eEdD") != std::string::npos)
    return false;
  const std::vector<std::string_view> groups =
      split(std::string_view(text).substr(first, end - first), mark);
  if (groups.size() < 2 || groups.back().size() != 3) return false;
  const size_t length = mark == "," && groups[1].size() == 2 ? 2 : 3;
  std::string digits;
  for (const std::string_view& group : groups) {
    const bool is_inner = !digits.empty() && &group != &groups.back();
    if (!is_digits(group) || (digits.empty() && group.size() > length) ||
        (is_inner && group.size() != length))
      return false;
    digits += group;
  }
  text.replace(first, end - first, digits);
  return true;
}

}  // namespace

std::string_view bare(std::string_view cell) {
  for (size_t size = 0; size != cell.size();) {
    size = cell.size();
    cell = trimmed(cell);
    if (cell.starts_with(no_break_space)) cell.remove_prefix(no_break_space.size());
    if (cell.ends_with(no_break_space)) cell.remove_suffix(no_break_space.size());
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"')
      cell = cell.substr(1, cell.size() - 2);
  }
  return cell;
}

Number Number::parse(std::string_view cell, char decimal) {
  cell = bare(cell);
  if (cell.empty()) return {Kind::empty};
  if (is_missing(cell)) return {Kind::real, 0, std::nan("")};
  const size_t sign =
      cell.starts_with(minus_sign) ? minus_sign.size() : (cell[0] == '-' || cell[0] == '+' ? 1 : 0);
  std::string text = std::string(sign > 0 && cell[0] != '+' ? "-" : "").append(cell.substr(sign));
  if (cell.size() == sign || cell[sign] == '-') return {};
  // Fortran's exponent.
  std::ranges::replace_if(text, [](char c) { return c == 'D' || c == 'd'; }, 'e');

  Number number;
  const char* end = text.data() + text.size();
  const auto result = fast_float::from_chars_advanced(
      text.c_str(), end, number.real,
      fast_float::parse_options(fast_float::chars_format::general, decimal));
  if (result.ptr != end || text.ends_with(',')) return {};
  if (result.ec != std::errc{} && number.real != 0) return {Kind::too_large};
  number.kind = Kind::real;
  if (text.find_first_not_of("-0123456789") != std::string::npos) return number;
  number.kind = reads_whole(text, number.whole) ? Kind::whole : Kind::long_whole;
  number.is_unsigned = reads_whole(text, reinterpret_cast<uint64_t&>(number.whole));
  return number;
}

Number Number::parse_formatted(std::string_view cell, char decimal, char delimiter) {
  cell = bare(cell);
  if (cell.empty()) return {.kind = Kind::real, .real = std::nan(""), .is_gap = true};
  if (is_bool(cell)) return parse(cell.size() == 4 ? "1" : "0", '.');
  if (cell.size() > 2000 || (decimal == 0 && cell.find_first_of(".,") != std::string_view::npos))
    return {};
  if (const Number plain = parse(cell, decimal == 0 ? '.' : decimal);
      plain.kind != Kind::other || !has_digit(cell))
    return plain;
  std::string text(cell);
  bool is_money = false;
  for (const std::string_view sign : {"$", "£", "€", "¥", "₹"}) {
    const size_t at = text.find(sign);
    if (is_money || at == std::string::npos ||
        (has_digit(text.substr(0, at)) && !text.ends_with(sign)))
      continue;
    text = text.substr(0, at) + std::string(bare(std::string_view(text).substr(at + sign.size())));
    text = std::string(bare(text));
    is_money = true;
  }
  // Between commas, a plain space is more likely a slip.
  for (const std::string_view mark :
       {decimal == ',' ? "." : ",", "'", "’", "\u00A0", "\u202F", delimiter == ',' ? "'" : " "}) {
    if (drop_thousands_marks(text, mark, decimal)) break;
  }
  Number number = parse(text, decimal == 0 ? '.' : decimal);
  number.is_money = is_money;
  return number;
}

bool is_number(std::string_view cell, char delimiter) {
  return Number::parse_formatted(cell, '.', delimiter).is_numeric() ||
         Number::parse_formatted(cell, ',', delimiter).is_numeric();
}

bool is_bool(std::string_view cell) {
  return std::ranges::count(std::array{"True", "False", "TRUE", "FALSE", "true", "false"},
                            bare(cell)) > 0;
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.size() < 19 &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

bool is_sheet_error(std::string_view cell) {
  const size_t end = cell.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0", 1);
  return cell.starts_with('#') && cell.size() >= 3 &&
         (is_missing(cell) || cell.find_first_not_of('#') == std::string_view::npos ||
          (end == cell.size() - 1 && (cell[end] == '!' || cell[end] == '?')));
}

std::string Number::fault(std::string_view cell) const {
  if (kind == Kind::empty) return "the cell is empty; write 0 or NA";
  cell = bare(cell);
  const bool is_complex = cell.find_first_of("ij") != std::string_view::npos && has_digit(cell) &&
                          cell.find_first_not_of("0123456789.,eE+-()ij ") == std::string_view::npos;
  constexpr std::array causes = {"",
                                 "is out of the range of int64",
                                 "is not a whole number",
                                 "is out of the range of float64",
                                 "",
                                 "is not a number"};
  return fmt::format(
      "{:?} {}", cell.substr(0, 40),
      is_complex ? "is complex, and only real numbers are read" : causes[static_cast<int>(kind)]);
}

Scalar parse_scalar(std::string_view text) {
  const Number number = Number::parse(text, '.');
  if (number.kind == Number::Kind::whole) return number.whole;
  if (number.kind == Number::Kind::real) return number.real;
  if (number.is_unsigned) return number.as<uint64_t>();
  throw ValueError(fmt::format("{:?} is not a number of at most 64 bits", text));
}

std::optional<char> parse_mark(std::string_view option, std::string_view text) {
  const bool is_decimal = option == "decimal";
  const std::string_view marks = is_decimal ? ".," : ",;\t |\n";
  const std::string_view names =
      is_decimal ? "point, comma" : "comma, semicolon, tab, space, bar, none";
  for (size_t i = 0; const std::string_view name : split(names, ", ")) {
    if (const char mark = marks[i++]; text == name || text == std::string(1, mark)) return mark;
  }
  if (text.empty()) return std::nullopt;
  throw ValueError(fmt::format("{} {:?} is not one of {}", option, text, names));
}

std::string format_element(const ConstView& array, const Dims& index) {
  const std::string text = visit(array.dtype, [&](auto tag) {
    return fmt::format(
        "{}",
        value_of(static_cast<const BE_TYPE(tag)*>(array.data)[offset_of(index, array.strides)]));
  });
  return is_float(array.dtype) && text.find_first_of(".en") == std::string::npos ? text + ".0"
                                                                                 : text;
}

}  // namespace breakeven::io
