// A translation unit as a list of declarations, from which what a function needs can be cut out.
#pragma once

#include <breakeven/dtype.hpp>
#include <map>
#include <set>

#include "tune/source/tokens.hpp"

namespace breakeven::tuning {

/// A function's or a template's parameter, as it is written.
struct Declared {
  std::string name;
  std::string text;  ///< without the default
  std::string default_value;
};

struct Function {
  std::string name;  ///< with its namespaces
  std::string file;
  int line = 0;
  bool is_kernel = false;
  bool is_template = false;
  std::vector<Declared> template_parameters;
  std::vector<Declared> parameters;

  std::string short_name() const { return name.substr(name.rfind(':') + 1); }
  std::string signature() const;
};

class Source {
 public:
  /// Takes what find_sources gives. Throws a FileError for names that no program has.
  explicit Source(std::string text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string& text() const { return text_; }

  /// Those that are defined, each overload once.
  const std::vector<Function>& functions() const { return functions_; }

  struct Extract {
    std::string text;
    std::set<std::string, std::less<>> words;  ///< that the function depends on
    bool drops_host_code = false;
  };

  /// The text with only what `function` and the code in `more` need. The file's own definitions of
  /// the `overridden` names are left out, for macros to replace.
  Extract extract(const Function& function, std::string_view more,
                  const std::set<std::string>& overridden) const;

  /// The whole text, less its own definitions of these names.
  std::string without(const std::set<std::string>& overridden) const;

  /// Of a variable that is declared with C's own words for its type.
  std::optional<DType> element_type(const std::string& variable) const;

  /// The macros and constants that are defined as this number.
  std::vector<std::string> names_for(int64_t number) const;

 private:
  struct Item {
    enum class Kind : std::uint8_t { kept, macro, function, other, unneeded };
    Kind kind = Kind::kept;
    Tokens tokens;
    std::vector<std::string_view> names;
    int function = -1;
    std::string full_name;  ///< of a function
  };

  static bool is_among(const Item& item, const std::set<std::string>& names);
  void blank_out(const Item& item, std::string& text) const;
  bool is_binding(std::string_view macro) const;
  size_t add_declaration(size_t first, const std::string& scope);
  void add_function(Item& item, size_t open, const std::string& scope, bool is_defined);
  void add_directive(const Token& directive);

  std::string text_;
  std::vector<Token> tokens_;
  std::vector<Item> items_;
  std::vector<Function> functions_;
  std::set<std::string_view> binding_macros_;
  std::map<std::string, int> by_signature_;
  /// The defaults that prototypes give, by the function's name and its count of parameters.
  std::map<std::pair<std::string, size_t>, std::vector<std::string>> defaults_;
  /// The last place whose line is known.
  const char* marker_ = nullptr;
  int marked_line_ = 1;
  std::string marked_file_;
};

}  // namespace breakeven::tuning
