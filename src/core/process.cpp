#include "core/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <system_error>
#include <utility>

#include "core/cores.hpp"

namespace breakeven {

Process::Process(const std::vector<std::string>& arguments, Channel channel,
                 const std::vector<std::string>& settings) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw std::system_error(errno, std::generic_category());
  // Above the descriptors that it is to become, since dup2 onto itself would leave it closing on
  // exec.
  const int theirs = fcntl(ends[1], F_DUPFD_CLOEXEC, 4);
  close(ends[1]);
  socket_ = ends[0];

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int descriptor : {0, 1, 2, 3}) {
    if (channel == Channel::none) {
      if (descriptor == 1) posix_spawn_file_actions_adddup2(&files, 2, 1);
    } else if (descriptor > 0 && (descriptor == 3) == (channel == Channel::descriptor_3)) {
      posix_spawn_file_actions_adddup2(&files, theirs, descriptor);
    } else {
      posix_spawn_file_actions_addopen(&files, descriptor, "/dev/null", O_RDWR, 0);
    }
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (channel != Channel::none) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  std::vector<char*> environment;
  environment.reserve(settings.size());
  for (const std::string& setting : settings)
    environment.push_back(const_cast<char*>(setting.c_str()));
  for (char** own = environ; *own != nullptr; ++own) environment.push_back(*own);
  environment.push_back(nullptr);
  const int status =
      posix_spawnp(&id_, words[0], &files, &attributes, words.data(), environment.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  close(theirs);
  if (status == 0) {
    // It inherits this thread's cores, which another library may have narrowed to one.
    sched_setaffinity(id_, sizeof(cpu_set_t), &allowed_cores());
    return;
  }
  close(socket_);
  throw std::system_error(status, std::generic_category(), "cannot start " + arguments[0]);
}

Process::~Process() {
  if (id_ > 0) {
    if (kill(-id_, SIGKILL) != 0) kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  close(socket_);
}

void Process::send(std::string_view bytes) const {
  // If the program has gone, the next receive tells.
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) bytes.remove_prefix(sent);
  }
}

bool Process::receive(std::string& bytes, double seconds) const {
  pollfd waiting{socket_, POLLIN, 0};
  if (poll(&waiting, 1, static_cast<int>(seconds * 1000)) <= 0) return true;
  std::array<char, 16384> buffer;
  const ssize_t count = read(socket_, buffer.data(), buffer.size());
  if (count > 0) bytes.append(buffer.data(), count);
  return count > 0 || (count < 0 && errno == EINTR);
}

bool Process::has_ended() const {
  siginfo_t found{};
  return waitid(P_PID, id_, &found, WEXITED | WNOHANG | WNOWAIT) != 0 || found.si_pid != 0;
}

std::optional<std::string> Process::failure() {
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  id_ = -1;
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  if (WEXITSTATUS(status) != 0) return fmt::format("exit status {}", WEXITSTATUS(status));
  return std::nullopt;
}

}  // namespace breakeven
