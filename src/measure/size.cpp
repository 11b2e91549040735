#include <breakeven/questions.hpp>

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <regex>

#include "core/text.hpp"

namespace breakeven {
namespace {

std::int64_t parse_count(std::string_view text) {
  std::string digits(trimmed(text));
  static const std::regex grouped(R"(\d{1,3}([,_]\d{3})+)");
  if (digits.size() < 32 && std::regex_match(digits, grouped))
    std::erase_if(digits, [](char c) { return c == ',' || c == '_'; });
  const auto number = [](std::string_view part) {
    double value = 0;
    const auto [end, status] = std::from_chars(part.begin(), part.end(), value);
    return status == std::errc{} && end == part.end() ? value : std::nan("");
  };
  const std::vector<std::string_view> parts =
      split(digits, digits.find("**") == std::string::npos ? "^" : "**");
  const double value =
      parts.size() == 2 ? std::pow(number(parts[0]), number(parts[1])) : number(digits);
  if (value >= 1 && value <= 0x1p48 && value == std::floor(value))
    return static_cast<std::int64_t>(value);
  throw ValueError(
      fmt::format("{:?} is not a whole number from 1 to 2^48, such as 1000, 1e6 or 2^20", text));
}

}  // namespace

Size Size::parse(std::string_view text) {
  Size size;
  if (text.empty()) return size;
  if (text.find('=') == std::string_view::npos) {
    const char* times = text.find("×") != std::string_view::npos
                            ? "×"
                            : (text.find('X') != std::string_view::npos ? "X" : "x");
    for (const std::string_view part : split(text, times))
      size.extents.push_back(parse_count(part));
    if (size.extents.size() <= 3) return size;
    throw ValueError(fmt::format("size {:?} has more than three parts", text));
  }
  for (const std::string_view part : split(text, ",")) {
    const auto [name, value] = split_setting(part, "a size");
    if (std::ranges::count(size.names, name) > 0)
      throw ValueError(fmt::format("size {:?} names {} twice", text, name));
    size.names.emplace_back(name);
    size.extents.push_back(parse_count(value));
  }
  return size;
}

}  // namespace breakeven
