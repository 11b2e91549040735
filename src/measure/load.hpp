// Whether other work shares the cores with a measurement.
#pragma once

#include <string>

#include "measure/stopwatch.hpp"

namespace breakeven::measure {

/// Two signs, since either may be missing. The system counts the time that went to other processes
/// and to other virtual machines. And a thread that spins sees its clock jump whenever it is kept
/// from running, also by a quota that it shares, or in a sandbox that keeps no counts.
class LoadWatch {
 public:
  LoadWatch();

  /// The share of our cores that went elsewhere since the last call, or 0 where that was too little
  /// to matter. Child processes count as ours once they have ended.
  double take();

  /// When that was last looked at.
  bool was_busy() const;

 private:
  Stopwatch clock_;
  double others_seconds_;
  double lost_at_start_;
};

/// What to add to a verdict, or "". The shares are those that went to other work.
std::string busy_sentence(double cpu_share, double gpu_share);

}  // namespace breakeven::measure
