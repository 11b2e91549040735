// What a kernel's mangled name and its cubin tell. The observer compiles this too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace breakeven::observing {

struct Signature {
  std::string name;                     ///< with its namespaces and template arguments
  std::vector<std::string> parameters;  ///< their types; none for a C name

  static Signature of(const std::string& entry);

  std::string without_template_arguments() const { return name.substr(0, name.find('<')); }

  /// A user may leave out spaces, namespaces and all template arguments.
  bool answers_to(std::string wanted) const;
};

struct Symbol {
  enum class Kind : char { function, variable, constant };
  std::string_view name;
  Kind kind;
};

/// Those that it defines, less the compiler's own. None for what is not a whole ELF file.
std::vector<Symbol> symbols_of(std::string_view cubin);

}  // namespace breakeven::observing
