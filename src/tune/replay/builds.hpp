// A file's own main(), built as it is and then for each combination of the parameters.
#pragma once

#include "tune/source/program.hpp"

namespace breakeven::tuning {

struct Build {
  Parameters parameters;
  std::string path;
  std::string error;  ///< the compiler's first, where there is no path
};

class Builds {
 public:
  /// Throws where the file cannot be built as it is. Long waits call `poll`.
  Builds(const Command& command, int capability, const std::function<void()>& poll);

  const std::vector<Build>& all() const { return builds_; }

  /// A --param flag for a macro or constant that the kernel uses and that equals a side of its
  /// block, or "".
  std::string suggestion(const std::string& kernel, const std::array<int64_t, 3>& block) const;

 private:
  SourceFile file_;
  TemporaryFolder folder_;
  std::vector<Build> builds_;
};

}  // namespace breakeven::tuning
