// The limits that a container, Slurm or systemd puts on this process, in either version of cgroups.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "core/portable.hpp"

namespace breakeven {

/// The number after `key` in a file of "key number" lines. With no key, the file's first number.
std::optional<int64_t> read_number(const std::filesystem::path& path, std::string_view key = "");

class Cgroups {
 public:
  /// `process` holds the files `cgroup` and `mountinfo`.
  explicit Cgroups(const std::filesystem::path& process);
  static const Cgroups& own();

  /// The CPU quota, rounded up.
  std::optional<int64_t> cores() const;
  std::optional<int64_t> available_memory() const;

 private:
  /// The process's groups and their ancestors, whose limits hold too.
  std::vector<std::filesystem::path> cpu_;
  std::vector<std::filesystem::path> memory_;
};

}  // namespace breakeven
