// What an interrupted run has found, so that the same command can go on from there.
#pragma once

#include <filesystem>
#include <fstream>

#include "tune/worker/messages.hpp"

namespace breakeven::tuning {

/// A file in the cache folder, with a line of JSON for each setting. A journal that cannot be
/// written, or a line that is damaged, costs only the time to measure again.
class Journal {
 public:
  /// Raise this when a line changes its meaning, and keep reading every earlier version.
  static constexpr int version = 1;

  /// `key` stands for everything that the outcomes depend on.
  explicit Journal(const std::string& key);

  /// By the number of the setting, in the order in which they were tried.
  const std::vector<std::pair<size_t, Outcome>>& earlier() const { return earlier_; }

  void add(size_t setting, const Outcome& outcome);

  /// A finished run leaves nothing, so the next one measures afresh.
  void remove();

 private:
  std::filesystem::path path_;
  std::vector<std::pair<size_t, Outcome>> earlier_;
  std::ofstream file_;
};

}  // namespace breakeven::tuning
