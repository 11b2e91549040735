#include "tune/source/source.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <breakeven/errors.hpp>
#include <iomanip>
#include <map>
#include <ranges>
#include <sstream>
#include <utility>

namespace breakeven::tuning {
namespace {

using Kind = Token::Kind;

/// With its namespaces. Each function holds a copy, and patterns are matched against names.
constexpr size_t longest_name = 2048;

void require_short(std::string_view name) {
  if (name.size() > longest_name)
    throw FileError(fmt::format("the name {:.40}... has over {} characters", name, longest_name));
}

bool is_one_of(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, token.text) > 0;
}

bool takes_brackets(const Token& token) {
  return is_one_of(token, {"__launch_bounds__", "__attribute__", "__declspec", "__align__",
                           "alignas", "decltype", "__cluster_dims__", "__maxnreg__", "noexcept"});
}

bool is_keyword(const Token& token) {
  return is_one_of(token, {"void", "bool", "char", "short", "int", "long", "float", "double",
                           "signed", "unsigned", "const", "volatile", "auto", "typename", "class",
                           "struct", "__restrict__", "__restrict"});
}

std::vector<Declared> declared_in(Tokens list) {
  std::vector<Declared> all;
  for (const Tokens part : split_at_commas(list)) {
    if (part.size() == 1 && part[0] == "void") break;
    const Tokens head = part.first(std::ranges::find(part, "=", &Token::text) - part.begin());
    const Tokens before_bounds =
        head.first(std::ranges::find(head, "[", &Token::text) - head.begin());
    const auto words = before_bounds | std::views::reverse;
    const auto last = std::ranges::find(words, Kind::word, &Token::kind);
    const bool is_named = last != words.end() && !is_keyword(*last) && &*last != head.data();
    if (is_named) require_short(last->text);
    all.push_back({is_named ? std::string(last->text) : fmt::format("arg{}", all.size() + 1),
                   text_of(head),
                   head.size() < part.size() ? text_of(part.subspan(head.size() + 1)) : ""});
  }
  return all;
}

/// The names that a declaration other than a function's introduces. With none it is always kept.
std::vector<std::string_view> introduced_by(Tokens tokens) {
  std::vector<std::string_view> names;
  if (is_one_of(tokens[0], {"enum", "static_assert"}) ||
      (tokens.size() > 1 && is_one_of(tokens[1], {"enum", "namespace"})))
    return names;
  bool is_in_value = false;
  for (size_t at = 0; at + 1 < tokens.size(); ++at) {
    const Token& next = tokens[at + 1];
    if (tokens[at] == "=" || tokens[at] == ",") is_in_value = tokens[at] == "=";
    if (tokens[at].kind == Kind::word && !is_in_value &&
        is_one_of(next, {"=", ",", ";", "[", "{", ":", "<"}))
      names.push_back(tokens[at].text);
    if (is_one_of(tokens[at], {"(", "[", "{"})) at = closing(tokens, at);
  }
  return names;
}

void add_words(Tokens tokens, std::vector<std::string_view>& words) {
  for (const Token& token : tokens) {
    if (token.kind == Kind::word) words.push_back(token.text);
    if (token.kind == Kind::directive) add_words(inside(token), words);
  }
}

}  // namespace

std::string Function::signature() const {
  const auto texts = [](const std::vector<Declared>& list) {
    std::vector<std::string> each;
    each.reserve(list.size());
    for (const Declared& one : list)
      each.push_back(one.default_value.empty() ? one.text : one.text + " = " + one.default_value);
    return fmt::format("{}", fmt::join(each, ", "));
  };
  return fmt::format("{}{}({})", name, is_template ? "<" + texts(template_parameters) + ">" : "",
                     texts(parameters));
}

Source::Source(std::string text)
    : text_(std::move(text)), tokens_(tokenize(text_)), marker_(text_.data()) {
  std::string scope;
  std::vector<size_t> outer_lengths;
  for (size_t at = 0; at < tokens_.size();) {
    const Tokens rest = Tokens(tokens_).subspan(at);
    const bool opens_linkage =
        rest.size() > 2 && rest[0] == "extern" && rest[1].kind == Kind::literal && rest[2] == "{";
    if (rest[0].kind == Kind::directive) {
      add_directive(tokens_[at++]);
    } else if (rest[0] == "}" || rest[0] == ";" ||
               (rest[0] == "inline" && rest.size() > 1 && rest[1] == "namespace")) {
      if (rest[0] == "}" && !outer_lengths.empty()) {
        scope.resize(outer_lengths.back());
        outer_lengths.pop_back();
      }
      ++at;
    } else if (rest[0] == "namespace" || opens_linkage) {
      const size_t length =
          std::ranges::find_if(rest,
                               [](const Token& token) { return token == "{" || token == ";"; }) -
          rest.begin();
      const std::string name = opens_linkage ? "" : text_of(rest.subspan(1, length - 1));
      if (length < rest.size() && rest[length] == "{") {
        outer_lengths.push_back(scope.size());
        require_short(scope += name.empty() ? "" : name + "::");
      }
      at += length + 1;
    } else {
      at = add_declaration(at, scope);
    }
  }
}

void Source::add_directive(const Token& directive) {
  const std::vector<Token> words = inside(directive);
  if (words.size() >= 2 && words[0] == "define") {
    items_.push_back({Item::Kind::macro, {&directive, 1}, {words[1].text}});
    const auto has = [&](const char* word) {
      return std::ranges::count(words, word, &Token::text) > 0;
    };
    if ((has("torch") || has("pybind11")) && !has("__global__"))
      binding_macros_.insert(words[1].text);
  } else if (words.size() == 3 && words[0] == "line") {
    std::istringstream(text_of(Tokens(words).subspan(1))) >> marked_line_ >>
        std::quoted(marked_file_);
    require_short(marked_file_);
    marker_ = directive.text.end() + 1;
  } else if (!words.empty() && is_one_of(words[0], {"if", "ifdef", "ifndef", "elif"})) {
    items_.push_back({Item::Kind::kept, {&directive, 1}});
  }
}

/// Whether calling it declares only what Python needs to reach a kernel.
bool Source::is_binding(std::string_view macro) const {
  return macro.starts_with("PYBIND11_") || macro.starts_with("TORCH_LIBRARY") ||
         binding_macros_.contains(macro);
}

size_t Source::add_declaration(size_t first, const std::string& scope) {
  const Tokens rest = Tokens(tokens_).subspan(first);
  if (rest.size() > 1 && rest[1] == "(" && is_binding(rest[0].text)) {
    size_t last = closing(rest, 1);
    if (last + 1 < rest.size() && rest[last + 1] == "{") last = closing(rest, last + 1);
    items_.push_back({Item::Kind::unneeded, rest.first(std::min(last + 1, rest.size()))});
    return first + items_.back().tokens.size();
  }
  size_t at = rest[0] == "template" && rest.size() > 1 && rest[1] == "<" ? closing(rest, 1) + 1 : 0;
  const size_t head = at;
  size_t open = 0;  // of a function's parameters
  bool has_value = false;
  bool has_body = false;
  for (; at < rest.size() && rest[at] != ";" && rest[at] != "}"; ++at) {
    if (rest[at] == "=" && open == 0 &&
        !(at > 0 && (rest[at - 1] == "operator" || rest[at - 1].kind == Kind::mark) &&
          rest[at - 1] != "]"))
      has_value = true;
    if (rest[at] == "(" && open == 0 && !has_value && at > 0 && !takes_brackets(rest[at - 1]))
      open = at;
    has_body = rest[at] == "{" && open > 0;
    if (is_one_of(rest[at], {"(", "[", "{"})) at = closing(rest, at);
    if (has_body) break;
  }
  const size_t length =
      std::min(at < rest.size() && rest[at] == "}" && !has_body ? at : at + 1, rest.size());
  Item item{Item::Kind::other, rest.first(length)};
  if (rest[0] == "template" && head == 0) {
    item.kind = Item::Kind::unneeded;
  } else if (open > 0 && std::ranges::count(rest.first(open), "operator", &Token::text) == 0 &&
             rest[0] != "typedef" && closing(rest, open) < length) {
    add_function(item, open, scope, has_body);
  } else if (open == 0 && head < length) {
    item.names = introduced_by(item.tokens.subspan(head));
  }
  if (item.names.empty() && item.kind == Item::Kind::other) item.kind = Item::Kind::kept;
  items_.push_back(item);
  for (const Token& token : item.tokens) {
    if (token.kind == Kind::directive) add_directive(token);
  }
  return first + length;
}

void Source::add_function(Item& item, size_t open, const std::string& scope, bool is_defined) {
  const Tokens tokens = item.tokens;
  size_t name = open - 1;
  const bool is_specialised = tokens[name] == ">";
  while (is_specialised && name > 0 && tokens[name + 1] != "<") --name;
  // A macro's call, with no type before it, could declare anything.
  if (name == 0 || tokens[name].kind != Kind::word) return;
  item.kind = Item::Kind::function;
  // A member that is defined outside its class goes with the class.
  const bool is_member = name >= 3 && (tokens[name - 1] == ":" || tokens[name - 1] == "~");
  for (size_t at = is_member ? 0 : name; at <= name; ++at) {
    if (tokens[at].kind == Kind::word &&
        (at == name ? !is_member
                    : is_one_of(tokens[at + 1], {":", "<"}) && tokens[at] != "template"))
      item.names.push_back(tokens[at].text);
  }
  if (is_member || is_specialised) return;

  const char* place = std::max(marker_, tokens[name].text.begin());
  marked_line_ += static_cast<int>(std::count(std::exchange(marker_, place), place, '\n'));
  item.full_name = scope + std::string(tokens[name].text);
  require_short(item.full_name);
  Function function{item.full_name, marked_file_, marked_line_,
                    std::ranges::count(tokens.first(open), "__global__", &Token::text) > 0,
                    tokens[0] == "template"};
  if (function.is_template)
    function.template_parameters = declared_in(tokens.subspan(2, closing(tokens, 1) - 2));
  function.parameters = declared_in(tokens.subspan(open + 1, closing(tokens, open) - open - 1));
  std::vector<std::string>& defaults = defaults_[{function.name, function.parameters.size()}];
  defaults.resize(function.parameters.size());
  for (size_t i = 0; i < defaults.size(); ++i) {
    std::string& own = function.parameters[i].default_value;
    if (own.empty()) own = defaults[i];
    if (!is_defined) defaults[i] = own;
  }
  if (!is_defined) return;
  // The branches of an #if may each define it.
  const auto [known, is_new] = by_signature_.emplace(function.signature(), functions_.size());
  item.function = known->second;
  if (is_new) functions_.push_back(std::move(function));
}

bool Source::is_among(const Item& item, const std::set<std::string>& names) {
  return item.names.size() == 1 && names.contains(std::string(item.names[0]));
}

void Source::blank_out(const Item& item, std::string& text) const {
  for (const Token& token : item.tokens) {
    if (token.kind == Kind::directive && item.kind != Item::Kind::macro) continue;
    const auto first = text.begin() + (token.text.data() - text_.data());
    std::replace_if(first, first + std::ssize(token.text), [](char c) { return c != '\n'; }, ' ');
  }
}

std::string Source::without(const std::set<std::string>& overridden) const {
  std::string text = text_;
  for (const Item& item : items_) {
    if (is_among(item, overridden)) blank_out(item, text);
  }
  return text;
}

std::optional<DType> Source::element_type(const std::string& variable) const {
  for (const Item& item : items_) {
    if (item.kind != Item::Kind::other || std::ranges::count(item.names, variable) == 0) continue;
    const auto has = [&](const char* word) {
      return std::ranges::count(item.tokens, word, &Token::text) > 0;
    };
    if (has("float") || has("double")) return has("float") ? DType::float32 : DType::float64;
    for (const auto& [word, bytes] :
         {std::pair("char", 1), {"short", 2}, {"long", 8}, {"int", 4}, {"unsigned", 4}}) {
      if (has(word)) return integer_dtype(bytes, !has("unsigned"));
    }
  }
  return std::nullopt;
}

std::vector<std::string> Source::names_for(int64_t number) const {
  std::vector<std::string> names;
  for (const Item& item : items_) {
    if (item.names.size() != 1 || item.kind == Item::Kind::function) continue;
    std::vector<Token> words = item.kind == Item::Kind::macro
                                   ? inside(item.tokens[0])
                                   : std::vector(item.tokens.begin(), item.tokens.end());
    std::erase_if(words, [](const Token& word) { return is_one_of(word, {"(", ")", "=", ";"}); });
    if (words.size() >= 2 && words.back().text == std::to_string(number) &&
        words.end()[-2].text == item.names[0])
      names.emplace_back(item.names[0]);
  }
  return names;
}

Source::Extract Source::extract(const Function& function, std::string_view more,
                                const std::set<std::string>& overridden) const {
  const auto is_overridden = [&](const Item& item) { return is_among(item, overridden); };
  const bool is_overloaded = std::ranges::count(functions_, function.name, &Function::name) > 1;
  const auto is_other_overload = [&](const Item& item) {
    return is_overloaded && item.full_name == function.name &&
           (item.function < 0 || &functions_[item.function] != &function);
  };
  const std::string root = function.short_name();
  std::vector<std::string_view> pending = {root};
  add_words(tokenize(more), pending);
  std::multimap<std::string_view, const Item*> by_name;
  for (const Item& item : items_) {
    if (item.kind == Item::Kind::kept) add_words(item.tokens, pending);
    if (is_overridden(item) || is_other_overload(item)) continue;
    for (const std::string_view name : item.names) by_name.emplace(name, &item);
  }
  Extract extract{text_};
  std::set<const Item*> needed;
  while (!pending.empty()) {
    const std::string_view word = pending.back();
    pending.pop_back();
    if (!extract.words.emplace(word).second) continue;
    for (auto [at, end] = by_name.equal_range(word); at != end; ++at) {
      if (needed.insert(at->second).second) add_words(at->second->tokens, pending);
    }
  }
  for (const Item& item : items_) {
    const bool is_macro = item.kind == Item::Kind::macro;
    if (item.kind == Item::Kind::kept || needed.contains(&item) ||
        (is_macro && !is_overridden(item)))
      continue;
    extract.drops_host_code =
        extract.drops_host_code || (item.function >= 0 && !functions_[item.function].is_kernel);
    blank_out(item, extract.text);
  }
  return extract;
}

}  // namespace breakeven::tuning
