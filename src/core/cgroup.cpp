#include "core/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "core/text.hpp"

namespace breakeven {
namespace {

namespace fs = std::filesystem;

bool lists(std::string_view list, std::string_view name) {
  return std::ranges::count(split(list, ","), name) > 0;
}

/// The process's group for a controller of version 1, or for "" in version 2.
std::optional<fs::path> group_of(const fs::path& process, std::string_view controller) {
  std::ifstream file(process / "cgroup");
  for (std::string id, controllers, group; std::getline(file, id, ':') &&
                                           std::getline(file, controllers, ':') &&
                                           std::getline(file, group);) {
    if (controller.empty() ? controllers.empty() : lists(controllers, controller)) return group;
  }
  return std::nullopt;
}

std::vector<fs::path> folders_of(const fs::path& process, std::string_view controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(process / "mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // The fourth and fifth are what is mounted and where; the last three its type, source and
    // options.
    const std::vector<std::string_view> fields = split(line, " ");
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && lists(fields.back(), controller))) continue;
    const std::optional<fs::path> group = group_of(process, type == "cgroup" ? controller : "");
    if (!group) continue;
    folders.emplace_back(fields[4]);
    for (const fs::path& part : group->lexically_relative(fields[3])) {
      if (part == "." || part == "..") break;
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

}  // namespace

std::optional<int64_t> read_number(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    int64_t number = 0;
    if (line.starts_with(key) && std::istringstream(line.substr(key.size())) >> number)
      return number;
  }
  return std::nullopt;
}

Cgroups::Cgroups(const fs::path& process)
    : cpu_(folders_of(process, "cpu")), memory_(folders_of(process, "memory")) {}

const Cgroups& Cgroups::own() {
  static const auto* groups = new Cgroups("/proc/self");  // threads may outlive main
  return *groups;
}

std::optional<int64_t> Cgroups::cores() const {
  std::optional<int64_t> least;
  for (const fs::path& folder : cpu_) {
    int64_t quota = read_number(folder / "cpu.cfs_quota_us").value_or(0);
    int64_t period = read_number(folder / "cpu.cfs_period_us").value_or(0);
    std::ifstream(folder / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) least = lesser(least.value_or(quota), ceil_div(quota, period));
  }
  return least;
}

std::optional<int64_t> Cgroups::available_memory() const {
  std::optional<int64_t> least;
  for (const fs::path& folder : memory_) {
    // Past memory.high a process is not killed, but slowed almost to a halt.
    for (const auto& [file, in_use] : {std::pair{"memory.max", "anon "},
                                       {"memory.high", "anon "},
                                       {"memory.limit_in_bytes", "total_rss "}}) {
      const std::optional<int64_t> limit = read_number(folder / file);
      if (!limit) continue;
      const int64_t left = *limit - read_number(folder / "memory.stat", in_use).value_or(0);
      least = greater<int64_t>(0, lesser(least.value_or(left), left));
    }
  }
  return least;
}

}  // namespace breakeven
