// Taking apart what users type.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace breakeven {

/// Without white space at either end.
std::string_view trimmed(std::string_view text);

std::string lowered(std::string_view text);

inline std::string_view first_line(std::string_view text) {
  return text.substr(0, text.find('\n'));
}

std::vector<std::string_view> split(std::string_view text, std::string_view separator);

/// The two sides of NAME=VALUE. Throws a ValueError that starts with `what`.
std::pair<std::string_view, std::string_view> split_setting(std::string_view text,
                                                            std::string_view what);

}  // namespace breakeven
