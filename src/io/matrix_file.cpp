#include "io/matrix_file.hpp"

#include "io/files.hpp"

namespace breakeven::io {

Array load(const std::string& path, SizeLine size_line) {
  return parse_text(read_file(path), path == "-" ? "standard input" : path, size_line);
}

void save(const std::string& path, const ConstView& matrix) {
  OutputFile file(path);
  write_text(matrix, [&](std::string_view text) { file.write(text); });
  file.commit();
}

}  // namespace breakeven::io
