#include "core/files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <atomic>
#include <breakeven/errors.hpp>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <random>
#include <utility>

#include "core/threads.hpp"

namespace breakeven {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(const char* verb, const std::string& path, int code = errno) {
  throw FileError(
      fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(code)), code);
}

/// Between two chances to hear Ctrl-C.
constexpr int64_t most_at_once = 32 * mebibyte;

using File = std::unique_ptr<FILE, void (*)(FILE*)>;

File open_input(const std::string& path) {
  File file(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"), [](FILE* open) {
    if (open != stdin) std::fclose(open);
  });
  if (!file) fail("read", path);
  return file;
}

/// Whether this is the name of an open descriptor, as /dev/stdout leads to.
bool names_descriptor(const fs::path& path) {
  std::error_code error;
  const fs::path folder = fs::canonical(path.parent_path(), error);
  return folder.filename() == "fd" && folder.string().starts_with("/proc/");
}

/// Where a link leads, so that replacing the file keeps the link.
fs::path target_of(const std::string& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (int hop = 0; hop < 40 && fs::is_symlink(target, error) && !names_descriptor(target); ++hop)
    target = target.parent_path() / fs::read_symlink(target, error);
  return target;
}

/// As far as this user may. What was open to one group is not opened to another.
void copy_attributes(const fs::path& from, const struct stat& status, int to) {
  const bool keeps_group =
      fchown(to, status.st_uid, status.st_gid) == 0 || fchown(to, -1, status.st_gid) == 0;
  fremovexattr(to, "system.posix_acl_access");  // the folder's default
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t length = listxattr(from.c_str(), names.data(), names.size());
  for (const char* name = names.data(); name < names.data() + length;
       name += std::strlen(name) + 1) {
    if (const ssize_t size = getxattr(from.c_str(), name, value.data(), value.size()); size >= 0)
      fsetxattr(to, name, value.data(), size, 0);
  }
  fchmod(to, status.st_mode &
                 (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO | (status.st_mode & S_IRWXO) << 3));
}

}  // namespace

Buffer copy_file(const std::string& path, std::string_view& bytes,
                 const std::function<void()>& poll) {
  const File file = open_input(path);
  const int descriptor = fileno(file.get());
  struct stat before{};
  fstat(descriptor, &before);
  if (!S_ISREG(before.st_mode) || before.st_size < mebibyte || path == "-") {
    const auto text = std::make_shared<std::string>();
    for (size_t filled = 0; std::feof(file.get()) == 0; text->resize(filled)) {
      if (poll) poll();
      if (filled + 65536 > text->capacity()) check_host_memory(2 * std::ssize(*text));
      text->resize(filled + 65536);
      filled += std::fread(&(*text)[filled], 1, 65536, file.get());
      if (std::ferror(file.get()) == 0) continue;
      if (errno != EINTR) fail("read", path);
      std::clearerr(file.get());
    }
    bytes = *text;
    return text;
  }
  // Not mapped, since a mapping of a file that is cut short kills the process.
  Buffer memory = allocate_host_scratch(before.st_size);
  bytes = {static_cast<char*>(memory.get()), static_cast<size_t>(before.st_size)};
  std::atomic<bool> is_short = false;
  for (int64_t start = 0; start < before.st_size; start += 8 * most_at_once) {
    if (poll) poll();
    parallel_ranges(lesser(8 * most_at_once, before.st_size - start), mebibyte,
                    [&](int64_t first, int64_t last) {
                      for (ssize_t count = 0; (first += count) < last && !is_short;) {
                        count = pread(descriptor, static_cast<char*>(memory.get()) + start + first,
                                      last - first, start + first);
                        if (count < 0) fail("read", path);
                        if (count == 0) is_short = true;
                      }
                    });
  }
  struct stat after{};
  fstat(descriptor, &after);
  if (is_short || after.st_size != before.st_size ||
      std::memcmp(&after.st_mtim, &before.st_mtim, sizeof(timespec)) != 0)
    throw FileError(fmt::format("{}: it changed while it was being read", path));
  return memory;
}

std::string read_file(const std::string& path) {
  std::string_view bytes;
  const Buffer owner = copy_file(path, bytes, nullptr);
  return std::string(bytes);
}

Buffer map_file(const std::string& path, std::string_view& bytes, bool holds_off_writers) {
  std::error_code error;
  if (path == "-" || !fs::is_regular_file(path, error)) return nullptr;
  const std::shared_ptr<FILE> file = open_input(path);
  const int descriptor = fileno(file.get());
  // A lease tells of a waiting writer by a signal. SIGURG is ignored, and with no owner none is
  // sent.
  if (holds_off_writers &&
      (fcntl(descriptor, F_SETSIG, SIGURG) != 0 || fcntl(descriptor, F_SETLEASE, F_RDLCK) != 0))
    return nullptr;
  fcntl(descriptor, F_SETOWN, 0);
  const auto size = static_cast<size_t>(lseek(descriptor, 0, SEEK_END));
  void* pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
  if (pages == MAP_FAILED) return nullptr;
  bytes = {static_cast<const char*>(pages), size};
  return {pages, [size, leased = holds_off_writers ? file : nullptr](void* mapped) {
            munmap(mapped, size);
            if (leased) fcntl(fileno(leased.get()), F_SETLEASE, F_UNLCK);
          }};
}

void check_writable(const std::string& path) {
  if (path == "-" || names_descriptor(target_of(path))) return;
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (S_ISDIR(status.st_mode)) fail("write", path, EISDIR);
    if (access(path.c_str(), W_OK) != 0) fail("write", path);
    if (!S_ISREG(status.st_mode)) return;
  }
  if (access(target_of(path).parent_path().c_str(), W_OK) != 0) fail("write", path);
}

OutputFile::OutputFile(std::string path, std::function<void()> poll)
    : path_(std::move(path)), poll_(std::move(poll)) {
  check_writable(path_);
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  const fs::path target = target_of(path_ == "-" ? "/dev/fd/1" : path_);
  if (std::error_code error;
      path_ == "-" || fs::equivalent(target.parent_path(), "/proc/self/fd", error)) {
    // It goes on from where the shell or the program left it.
    if (path_ == "-") path_ = "standard output";
    std::fflush(stdout);
    descriptor_ = exists || path_ == "standard output" ? dup(std::stoi(target.filename())) : -1;
  } else if (exists && (!S_ISREG(status.st_mode) || names_descriptor(target))) {
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    target_ = target;
    temporary_ = target.parent_path() / fmt::format(".breakeven-{:08x}", std::random_device()());
    replaces_ = exists;
    const mode_t mode = exists ? S_IRUSR | S_IWUSR : DEFFILEMODE;
    // A file with no name leaves nothing behind when the process is killed. NFS has none.
    descriptor_ = open(target.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    is_nameless_ = descriptor_ >= 0;
    if (!is_nameless_)
      descriptor_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (exists && descriptor_ >= 0) copy_attributes(target, status, descriptor_);
  }
  if (descriptor_ < 0) fail("write", path_);
}

OutputFile::~OutputFile() {
  close(descriptor_);
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void OutputFile::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written =
        ::write(descriptor_, bytes.data(), lesser<size_t>(bytes.size(), most_at_once));
    if (written < 0 && errno != EINTR) fail("write", path_);
    if (poll_) poll_();
    if (written <= 0) continue;
    bytes.remove_prefix(written);
    // The disk keeps pace, so that the wait for it at the end is short.
    written_ += written;
    if (replaces_ && written_ >= most_at_once) {
      sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
      written_ = 0;
    }
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  // Before it takes an old file's place, the new one must be able to outlast a power cut.
  if (replaces_ && fdatasync(descriptor_) != 0) fail("write", path_);
  if (poll_) poll_();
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

}  // namespace breakeven
