// Whole files in and out. The path "-" is standard input or output.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "core/host_memory.hpp"

namespace breakeven {

/// Throws FileError.
std::string read_file(const std::string& path);

/// The same on all threads, into memory that the result owns. Refuses a file that changes
/// meanwhile.
Buffer copy_file(const std::string& path, std::string_view& bytes,
                 const std::function<void()>& poll);

/// Shows a file's pages in `bytes`; changes to them stay in this process. If the file is cut short,
/// touching them ends the process. So `holds_off_writers` makes others wait until they are dropped,
/// for up to 45 s. Null where that cannot be done, as for a pipe or another user's file.
Buffer map_file(const std::string& path, std::string_view& bytes, bool holds_off_writers);

/// Refuses a path that cannot be written, before a long job finds out.
void check_writable(const std::string& path);

/// A file that appears whole when committed, or not at all. Until then an existing one stays.
class OutputFile {
 public:
  explicit OutputFile(std::string path, std::function<void()> poll = nullptr);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void commit();

 private:
  std::string path_;
  std::function<void()> poll_;
  int64_t written_ = 0;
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

}  // namespace breakeven
