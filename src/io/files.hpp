// Whole files in and out. The path "-" is standard input or output.
#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>

namespace breakeven::io {

/// Throws FileError.
std::string read_file(const std::string& path);

/// Shows a file's pages in `bytes`; changes to them stay in this process. Null for a pipe and the
/// like.
std::shared_ptr<void> map_file(const std::string& path, std::string_view& bytes);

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
  bool is_nameless_ = false;
  bool replaces_ = false;
};

/// A new folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

void write_file(const std::string& path, std::string_view bytes);

}  // namespace breakeven::io
