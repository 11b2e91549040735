// Finds the CUDA C++ in a user's file, without running any of it.
#pragma once

#include <string>
#include <vector>

namespace breakeven::tuning {

/// A text has no comments, its local headers are put in, and `#line` keeps the user's lines.
///
/// One text for a C++ file, and one for each string or cell with a kernel in a Python script or a
/// notebook. `bytes` are the content of the file at `path`. Throws FileError.
std::vector<std::string> find_sources(const std::string& path, std::string_view bytes,
                                      const std::vector<std::string>& include_folders);

/// A string of C++ code, found in a Python script.
struct EmbeddedCode {
  int line;
  std::string text;
};

/// The strings that hold a kernel. A placeholder such as %(N)s, $N or an f-string's {N} becomes N,
/// which a macro can then fill.
std::vector<EmbeddedCode> kernels_in_python(std::string_view script);

}  // namespace breakeven::tuning
