#include "core/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <breakeven/errors.hpp>
#include <cctype>
#include <ranges>

namespace breakeven {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  const size_t first = text.find_first_not_of(blanks);
  return first == std::string_view::npos
             ? text.substr(0, 0)
             : text.substr(first, text.find_last_not_of(blanks) + 1 - first);
}

std::string lowered(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

std::pair<std::string_view, std::string_view> split_setting(std::string_view text,
                                                            std::string_view what) {
  const size_t sign = text.find('=');
  if (sign == std::string_view::npos || trimmed(text.substr(0, sign)).empty() ||
      trimmed(text.substr(sign + 1)).empty()) {
    throw ValueError(fmt::format("{} is written NAME=VALUE, not {:?}", what, text));
  }
  return {trimmed(text.substr(0, sign)), trimmed(text.substr(sign + 1))};
}

}  // namespace breakeven
