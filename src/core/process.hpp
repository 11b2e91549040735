// Other programs, started with no shell between.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace breakeven {

/// A program in a process group of its own, which is killed when this object goes.
class Process {
 public:
  /// The channel is a socket: the program's descriptor 3, or else its standard output and error.
  /// With none it stays in our group, reads our input, and writes to our standard error.
  enum class Channel : char { output, descriptor_3, none };

  /// `settings` are NAME=VALUE, beside our own environment. Throws std::system_error where it
  /// cannot be started.
  Process(const std::vector<std::string>& arguments, Channel channel,
          const std::vector<std::string>& settings = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void send(std::string_view bytes) const;

  /// Appends what arrives within the time. Returns false once the program has closed its end.
  bool receive(std::string& bytes, double seconds) const;

  bool has_ended() const;

  /// Waits for its end, and says how that came unless it was a success.
  std::optional<std::string> failure();

 private:
  pid_t id_ = -1;
  int socket_ = -1;
};

}  // namespace breakeven
