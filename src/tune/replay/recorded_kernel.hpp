// Tunes one recorded launch, through a Replayer that may crash.
#pragma once

#include "tune/replay/launch_rules.hpp"
#include "tune/replay/replayer.hpp"

namespace breakeven::tuning {

struct ReplayChannel {
  /// Throws a WorkerFailure where the kernel crashes or hangs.
  std::function<Json(const Json&)> ask;
  /// The request must be made again after any failure.
  std::function<void(const Json&)> remember;
};

struct ReplayTerms {
  int multiprocessors = 0;
  double tolerance = 0;  ///< 0 for the usual, like the timeout
  double timeout = 0;
};

class RecordedKernel {
 public:
  /// `seconds` is the longest that the program's launches took. Throws an Error that completes
  /// "because ...".
  RecordedKernel(ReplayChannel channel, const ReplayTerms& terms,
                 const observing::Recording& recording, double seconds);

  /// Tries other blocks and grids for about so long.
  void search(double seconds);
  /// Adds the same kernel from another build, as its program launches it. Only after the search.
  void add_build(const Parameters& parameters, const observing::Recording& recording);
  void add_failed_build(const Parameters& parameters, const std::string& fault, bool is_refused);

  bool is_block_fixed() const;

  /// Returns the share of a launch's time that the best setting is shown to save.
  double conclude(Section& section) const;

 private:
  Json load_request(const observing::Recording& recording, double seconds) const;
  const Record& attempt(const cuda::Geometry& geometry);
  void race(double seconds);
  std::string why_fixed() const;

  ReplayChannel channel_;
  ReplayTerms terms_;
  const observing::Recording& recording_;
  Baseline baseline_;
  LaunchRules rules_;
  std::vector<cuda::Geometry> geometries_;  ///< the program's own first
  std::vector<Record> records_;             ///< of those, and then of other builds
  std::vector<std::string> notes_;
  int64_t other_blocks_ = 0;  ///< that were tried to find the rules
  double least_error_ = 1;    ///< of those that were wrong
  int crashes_ = 0;
  bool is_kept_ = false;
};

}  // namespace breakeven::tuning
