// Whole files in and out. The path "-" is standard input or output.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>

namespace breakeven::io {

/// Throws FileError.
std::string read_file(const std::string& path);

/// Refuses a path that cannot be written, before a long job finds out.
void check_writable(const std::string& path);

/// A file that appears whole when committed, or not at all. Until then an existing one stays.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::string target_;
  std::string temporary_;  ///< empty for a pipe or a device, which is written directly
  int descriptor_ = -1;
};

void write_file(const std::string& path, std::string_view bytes);

}  // namespace breakeven::io
