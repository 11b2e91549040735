#include "tune/source/tokens.hpp"

#include <algorithm>
#include <array>

namespace breakeven::tuning {
namespace {

constexpr size_t none = std::string_view::npos;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii(char c) { return (c & 0x80) == 0; }
bool is_word_part(char c) { return !is_ascii(c) || std::isalnum(c) != 0 || c == '_' || c == '$'; }

/// The bytes of a no-break, wide or invisible space at the start, or 0.
size_t odd_blank(std::string_view text) {
  constexpr std::array<std::string_view, 6> blanks = {"\u00A0", "\u202F", "\u2060",
                                                      "\u3000", "\uFEFF", "\xA0"};
  for (const std::string_view blank : blanks) {
    if (text.starts_with(blank)) return blank.size();
  }
  const std::string_view first = text.substr(0, 3);
  return first >= "\u2000" && first <= "\u200F" ? 3 : 0;
}

size_t quoted_length(std::string_view text, size_t quote) {
  if (quote > 0 && text[quote - 1] == 'R' && text[quote] == '"') {
    const std::string end =
        ")" + std::string(text.substr(quote + 1, text.find('(', quote) - quote - 1)) + "\"";
    return text.find(end) == none ? text.size() : text.find(end) + end.size();
  }
  size_t at = quote + 1;
  while (at < text.size() && text[at] != text[quote] && text[at] != '\n')
    at += text[at] == '\\' ? 2 : 1;
  return at < text.size() && text[at] != '\n' ? at + 1 : std::min(at, text.size());
}

/// The token at the start of a text that does not start with a blank.
Token first_token(std::string_view text) {
  size_t end = 0;
  if (is_digit(text[0]) || (text.size() > 1 && text[0] == '.' && is_digit(text[1]))) {
    const auto continues = [&](char c) {
      return (is_ascii(c) && is_word_part(c)) || c == '.' || c == '\'' ||
             ((c == '+' || c == '-') && std::tolower(text[end - 1] & 0x7f) == 'e');
    };
    for (end = 1; end < text.size() && continues(text[end]);) ++end;
    return {Token::Kind::number, text.substr(0, end)};
  }
  while (end < text.size() && is_word_part(text[end]) &&
         (is_ascii(text[end]) || odd_blank(text.substr(end)) == 0)) {
    // A character's later bytes could pass for Latin-1's no-break space.
    do ++end;
    while (end < text.size() && !is_ascii(text[end - 1]) && (text[end] & 0xC0) == 0x80);
  }
  if (end < text.size() && end <= 3 && (text[end] == '"' || (end == 0 && text[end] == '\''))) {
    return {Token::Kind::literal, text.substr(0, quoted_length(text, end))};
  }
  return end > 0 ? Token{Token::Kind::word, text.substr(0, end)}
                 : Token{Token::Kind::mark, text.substr(0, 1)};
}

/// Up to the end of the line, and of those that a backslash joins to it.
size_t line_length(std::string_view text) {
  size_t end = text.find('\n');
  // In some Asian encodings a character's second byte is a backslash.
  while (end != none && end >= 2 && text[end - 1] == '\\' && is_ascii(text[end - 2]))
    end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

void blank_out_dead_branches(std::string& text) {
  int depth = 0;  // inside an `#if 0`
  for (const Token& token : tokenize(text)) {
    const std::vector<Token> words =
        token.kind == Token::Kind::directive ? inside(token) : std::vector<Token>();
    const std::string_view name = words.empty() ? "" : words[0].text;
    if (depth == 0) {
      depth = name == "if" && words.size() == 2 && words[1] == "0" ? 1 : 0;
      continue;
    }
    if (name.starts_with("if")) ++depth;
    if (name == "endif" || (depth == 1 && name.starts_with("el"))) --depth;
    const auto first = text.begin() + (token.text.data() - text.data());
    if (depth > 0)
      std::replace_if(first, first + std::ssize(token.text), [](char c) { return c != '\n'; }, ' ');
  }
}

}  // namespace

std::string without_comments(std::string_view given) {
  std::string lines;
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given.substr(i).starts_with("\r\n")) lines += given[i] == '\r' ? '\n' : given[i];
  }
  std::string text;
  for (std::string_view rest = lines; !rest.empty();) {
    size_t blank = is_ascii(rest[0]) ? 0 : odd_blank(rest);
    if (rest.starts_with("//")) blank = line_length(rest);
    if (rest.starts_with("/*")) blank = std::min(rest.find("*/", 2), rest.size() - 2) + 2;
    const std::string_view part = blank > 0 ? rest.substr(0, blank) : first_token(rest).text;
    // An empty comment of the same height keeps a directive that spans it in one piece.
    const auto breaks = std::ranges::count(part, '\n');
    const size_t line_start =
        blank > 0 && breaks > 0 ? text.find_first_not_of(" \t", text.rfind('\n') + 1) : none;
    const bool is_in_directive = line_start != none && text[line_start] == '#';
    if (blank == 0) text += part;
    for (int i = 0; blank > 0 && i <= breaks; ++i)
      text += i == 0 ? " " : (is_in_directive ? "\\\n" : "\n");
    rest.remove_prefix(part.size());
  }
  blank_out_dead_branches(text);
  return text + '\n';
}

std::vector<Token> tokenize(std::string_view text) {
  std::vector<Token> tokens;
  for (bool starts_line = true; !text.empty();) {
    if (text[0] == '\\' || (is_ascii(text[0]) && std::isspace(text[0]) != 0)) {
      starts_line = starts_line || text[0] == '\n';
      text.remove_prefix(text.starts_with("\\\n") ? 2 : 1);
      continue;
    }
    tokens.push_back(starts_line && text[0] == '#'
                         ? Token{Token::Kind::directive, text.substr(0, line_length(text))}
                         : first_token(text));
    text.remove_prefix(tokens.back().text.size());
    starts_line = false;
  }
  return tokens;
}

size_t closing(Tokens tokens, size_t open) {
  const bool is_angled = tokens[open] == "<";
  int depth = 0;
  for (size_t at = open; at < tokens.size(); ++at) {
    if (tokens[at].kind != Token::Kind::mark) continue;
    if (is_angled && tokens[at] == "(") {
      at = closing(tokens, at);
      continue;
    }
    if (tokens[at].text.find_first_of(is_angled ? "<" : "([{") == 0) ++depth;
    if (tokens[at].text.find_first_of(is_angled ? ">" : ")]}") == 0 && --depth == 0) return at;
  }
  return tokens.size();
}

std::vector<Tokens> split_at_commas(Tokens tokens) {
  std::vector<size_t> commas;
  std::vector<std::pair<char, size_t>> open;  // each bracket, with the count of commas before it
  for (size_t at = 0; at < tokens.size(); ++at) {
    const char mark = tokens[at].kind == Token::Kind::mark ? tokens[at].text[0] : ' ';
    const bool is_closing = mark == ')' || mark == ']' || mark == '}';
    if (mark == ',') commas.push_back(at);
    if (mark == '(' || mark == '[' || mark == '{' || mark == '<')
      open.emplace_back(mark, commas.size());
    // A '<' that nothing closes is a comparison.
    while (is_closing && !open.empty() && open.back().first == '<') open.pop_back();
    if (open.empty() || !(is_closing || (mark == '>' && open.back().first == '<'))) continue;
    commas.resize(open.back().second);
    open.pop_back();
  }
  std::vector<Tokens> parts;
  size_t first = 0;
  for (const size_t comma : commas) {
    parts.push_back(tokens.subspan(first, comma - first));
    first = comma + 1;
  }
  if (first < tokens.size()) parts.push_back(tokens.subspan(first));
  return parts;
}

std::string text_of(Tokens tokens) {
  std::string text;
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (i > 0 && tokens[i - 1].text.end() != tokens[i].text.begin()) text += ' ';
    text += tokens[i].text;
  }
  return text;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && std::ranges::all_of(text, is_word_part);
}

}  // namespace breakeven::tuning
