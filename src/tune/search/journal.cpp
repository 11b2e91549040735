#include "tune/search/journal.hpp"

#include <fmt/format.h>

#include "core/settings.hpp"

namespace breakeven::tuning {

Journal::Journal(const std::string& key)
    : path_(cache_folder() / "tuning" /
            fmt::format("{:016x}.jsonl", std::hash<std::string>()(key))) {
  std::ifstream stored(path_);
  for (std::string line; std::getline(stored, line);) {
    try {
      const Json entry = Json::parse(line);
      if (entry.at("journal") <= version)
        earlier_.emplace_back(entry.at("setting"), entry.at("outcome"));
    } catch (const Json::exception&) {
      continue;
    }
  }
  std::error_code unwritable;
  std::filesystem::create_directories(path_.parent_path(), unwritable);
  file_.open(path_, std::ios::app);
  file_ << '\n';  // ends a line that was cut short
}

void Journal::add(size_t setting, const Outcome& outcome) {
  file_ << as_line({{"journal", version}, {"setting", setting}, {"outcome", outcome}})
        << std::flush;
}

void Journal::remove() {
  std::error_code unwritable;
  std::filesystem::remove(path_, unwritable);
}

}  // namespace breakeven::tuning
