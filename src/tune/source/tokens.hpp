// C++ text as tokens, without running the preprocessor.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace breakeven::tuning {

struct Token {
  enum class Kind : std::uint8_t { word, number, literal, mark, directive };
  Kind kind;
  std::string_view text;

  bool operator==(std::string_view other) const { return text == other; }
};

using Tokens = std::span<const Token>;

/// With spaces for comments, for what `#if 0` hides, and for the blanks that web pages leave. Every
/// line keeps its number, and ends in '\n'.
std::string without_comments(std::string_view text);

/// For text without comments. A directive is one token, and marks are single characters.
std::vector<Token> tokenize(std::string_view text);

/// The tokens of a directive, after its '#'.
inline std::vector<Token> inside(const Token& directive) {
  const std::string_view text = directive.text;
  return tokenize(text.substr(std::min(text.find_first_not_of("#\\ \t\n\f\v"), text.size())));
}

/// The place of the bracket that closes the one at `open`, or the count of tokens.
size_t closing(Tokens tokens, size_t open);

/// The parts between commas that are in no brackets, angled ones included.
std::vector<Tokens> split_at_commas(Tokens tokens);

/// As they were written, on one line.
std::string text_of(Tokens tokens);

bool is_identifier(std::string_view text);

}  // namespace breakeven::tuning
