#include "io/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sys/mman.h>
#include <breakeven/errors.hpp>
#include <cerrno>
#include <filesystem>
#include <memory>
#include <random>
#include <utility>

namespace breakeven::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* verb, const std::string& path, int code = errno) {
  throw FileError(
      fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(code)), code);
}

/// Where a link leads, so that replacing the file keeps the link.
fs::path target_of(const std::string& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int hop = 0; hop < 40 && fs::is_symlink(target, error); ++hop) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  return target;
}

}  // namespace

std::string read_file(const std::string& path) {
  const auto close = [](FILE* file) {
    if (file != stdin) std::fclose(file);
  };
  const std::unique_ptr<FILE, decltype(close)> file(
      path == "-" ? stdin : std::fopen(path.c_str(), "rb"), close);
  if (!file) fail("read", path);
  struct stat status{};
  fstat(fileno(file.get()), &status);
  std::string bytes(S_ISREG(status.st_mode) ? status.st_size + 1 : 65536, '\0');
  size_t filled = 0;
  while ((filled += std::fread(&bytes[filled], 1, bytes.size() - filled, file.get())) ==
         bytes.size()) {
    bytes.resize(2 * bytes.size());
  }
  if (std::ferror(file.get()) != 0) fail("read", path);
  bytes.resize(filled);
  return bytes;
}

std::shared_ptr<void> map_file(const std::string& path, std::string_view& bytes) {
  std::error_code error;
  const size_t size = path == "-" ? 0 : fs::file_size(path, error);
  if (error || size == 0) return nullptr;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  close(descriptor);
  if (pages == MAP_FAILED) return nullptr;
  bytes = {static_cast<const char*>(pages), size};
  return {pages, [size](void* start) { munmap(start, size); }};
}

void check_writable(const std::string& path) {
  if (path == "-") return;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail("write", path, EISDIR);
    if (access(path.c_str(), W_OK) != 0) fail("write", path);
    if (!S_ISREG(status.st_mode)) return;
  }
  if (access(target_of(path).parent_path().c_str(), W_OK) != 0) fail("write", path);
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  check_writable(path_);
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (path_ == "-") {
    path_ = "standard output";
    std::fflush(stdout);
    descriptor_ = dup(STDOUT_FILENO);
  } else if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
  } else {
    const fs::path target = target_of(path_);
    target_ = target;
    temporary_ = target.parent_path() / fmt::format(".breakeven-{:08x}", std::random_device()());
    replaces_ = exists;
    const mode_t mode = exists ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    // A file with no name leaves nothing behind when the process is killed. NFS has none.
    descriptor_ = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    is_nameless_ = descriptor_ >= 0;
    if (!is_nameless_)
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (exists && descriptor_ >= 0) fchmod(descriptor_, status.st_mode & ACCESSPERMS);
  }
  if (descriptor_ < 0) fail("write", path_);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (written > 0) bytes.remove_prefix(written);
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  // Before it takes an old file's place, the new one must be able to outlast a power cut.
  if (replaces_ && fdatasync(descriptor_) != 0) fail("write", path_);
  const std::string own = fmt::format("/proc/self/fd/{}", descriptor_);
  if (is_nameless_ &&
      linkat(AT_FDCWD, own.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0)
    fail("write", path_);
  if (close(std::exchange(descriptor_, -1)) != 0 ||
      rename(temporary_.c_str(), target_.c_str()) != 0)
    fail("write", path_);
  temporary_.clear();
}

TemporaryFolder::TemporaryFolder() {
  std::string name = fs::absolute(fs::temp_directory_path()) / "breakeven-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) fail("create", name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void write_file(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace breakeven::io
