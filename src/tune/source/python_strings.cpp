#include <algorithm>
#include <regex>
#include <utility>

#include "tune/source/source_file.hpp"

namespace breakeven::tuning {
namespace {

std::string unescaped(std::string_view body) {
  std::string text;
  for (size_t i = 0; i < body.size(); ++i) {
    if (body[i] != '\\' || i + 1 == body.size()) {
      text += body[i];
      continue;
    }
    constexpr std::string_view codes = "nt\\'\"";
    const size_t code = codes.find(body[++i]);
    // A backslash that joins two lines means the same in C++, and keeps their numbers.
    text += code == std::string_view::npos ? body.substr(i - 1, 2)
                                           : std::string_view("\n\t\\'\"").substr(code, 1);
  }
  return text;
}

std::string with_macros_for_placeholders(std::string text, bool is_format) {
  static const std::regex percent(R"(%\((\w{1,64})\)[sdi]\b)");
  static const std::regex dollar(R"(\$\{(\w{1,64})\}|\$([A-Za-z_]\w{0,64}))");
  static const std::regex braces(R"((\{)\{|(\})\}|\{(\w{1,64})\})");
  if (std::regex_search(text, percent))
    text = std::regex_replace(std::regex_replace(text, percent, "$1"), std::regex("%%"), "%");
  // Code with no single braces left is a template for str.format.
  static const std::regex body_opens_twice(R"(\)\s{0,64}\{\{)");
  if (is_format || std::regex_search(text, body_opens_twice))
    return std::regex_replace(text, braces, "$1$2$3");
  return std::regex_replace(text, dollar, "$1$2");
}

}  // namespace

std::vector<EmbeddedCode> kernels_in_python(std::string_view script) {
  std::vector<EmbeddedCode> found;
  int line = 1;
  size_t counted = 0;
  for (size_t at = 0; (at = script.find_first_of("#'\"", at)) != std::string_view::npos;) {
    if (script[at] == '#') {
      at = script.find('\n', at);
      continue;
    }
    const std::string triple(3, script[at]);
    const std::string quote = script.substr(at, 3) == triple ? triple : triple.substr(2);
    const size_t first = at + quote.size();
    size_t end = first;
    while (end < script.size() && !script.substr(end).starts_with(quote) &&
           (quote == triple || script[end] != '\n')) {
      end += script[end] == '\\' ? 2 : 1;
    }
    const std::string_view body = script.substr(first, end - first);
    if (body.find("__global__") != std::string_view::npos) {
      const std::string_view before = script.substr(0, at);
      const std::string_view prefix = before.substr(before.find_last_not_of("rRfFuUbB") + 1);
      const auto has = [&](const char* letters) {
        return prefix.find_first_of(letters) != std::string_view::npos;
      };
      line += static_cast<int>(std::ranges::count(before.substr(std::exchange(counted, at)), '\n'));
      found.push_back({line, with_macros_for_placeholders(
                                 has("rR") ? std::string(body) : unescaped(body), has("fF"))});
    }
    at = end + quote.size();
  }
  return found;
}

}  // namespace breakeven::tuning
