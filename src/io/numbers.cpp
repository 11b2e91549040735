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
  if (text.find_first_not_of("-0123456789") == std::string::npos)
    number.kind = reads_whole(text, number.whole) ? Kind::whole : Kind::long_whole;
  return number;
}

std::string Number::fault(std::string_view cell) const {
  if (kind == Kind::empty) return "the cell is empty; write 0 or NA";
  cell = bare(cell);
  const bool is_complex = cell.find_first_of("ij") != std::string_view::npos &&
                          cell.find_first_of("0123456789") != std::string_view::npos &&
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
  if (uint64_t value = 0; reads_whole(text, value)) return value;
  throw ValueError(fmt::format("{:?} is not a number of at most 64 bits", text));
}

char parse_decimal(std::string_view text) {
  if (text == "point" || text == ".") return '.';
  if (text == "comma" || text == ",") return ',';
  throw ValueError(fmt::format("decimal '{}' is not one of point, comma", text));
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
