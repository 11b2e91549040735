// Text as lines, whichever of LF, CR LF and CR ends them.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace breakeven::io {

constexpr bool is_blank(char c) {
  return (static_cast<int>(c == ' ') |
          static_cast<int>(static_cast<unsigned char>(c - '\t') < 5)) != 0;
}

/// For a text that starts with a quote: the place of the one that ends its cell. Inside, a quote is
/// doubled, or has a backslash before it.
inline std::optional<size_t> closing_quote(std::string_view text) {
  const auto ends_cell = [&](size_t at) {
    return at == text.size() || is_blank(text[at]) || text[at] == ',' || text[at] == ';' ||
           text[at] == '|';
  };
  for (size_t at = 0; (at = text.find('"', at + 1)) != std::string_view::npos;) {
    if (ends_cell(at + 1)) return at;
    const bool is_escaped = text[at - 1] == '\\';
    if (text[at + 1] != '"' && !is_escaped) break;
    if (text[at + 1] == '"' && !(is_escaped && ends_cell(at + 2))) ++at;
  }
  return std::nullopt;
}

class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}

  /// Without its end.
  std::optional<std::string_view> next() {
    if (rest_.empty()) return std::nullopt;
    // Where only CR ends lines, looking for the next LF each time would be quadratic.
    if (feed_ == nullptr || feed_ < rest_.data())
      feed_ = rest_.data() + std::min(rest_.find('\n'), rest_.size());
    std::string_view line(rest_.data(), feed_);
    line = line.substr(0, line.find('\r'));
    rest_.remove_prefix(line.size());
    rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : std::min<size_t>(1, rest_.size()));
    return line;
  }

  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  const char* feed_ = nullptr;
};

/// Whole lines of about `bytes` each, for threads to share.
inline std::vector<std::string_view> chunks_of(std::string_view text,
                                               size_t bytes = size_t{1} << 19) {
  std::vector<std::string_view> chunks;
  while (!text.empty()) {
    size_t end = std::min(bytes, text.size());
    while (end < text.size() && text[end - 1] != '\n' && text[end - 1] != '\r') ++end;
    chunks.push_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return chunks;
}

}  // namespace breakeven::io
