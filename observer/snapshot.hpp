// The memory that a launch can reach. Nothing here changes it.
#pragma once

#include <functional>
#include <map>

#include "libraries.hpp"
#include "observe/formats.hpp"

namespace breakeven::observing {

/// what() completes "because ...".
struct Unrecordable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Its stream must be idle. Everything throws Unrecordable.
class Snapshot {
 public:
  Snapshot(Recording& recording, CUstream stream) : recording_(recording), stream_(stream) {}

  /// Adds the allocations that the arguments and the regions point to, and those that they do.
  void find_regions();
  /// Refuses, before it writes anything, what would not fit.
  void store();
  void digest_results();

 private:
  using Part = std::span<const uint8_t>;
  void read(const Region& region, const std::function<void(Part, int64_t first)>& take);
  bool follow(uint64_t word);

  Recording& recording_;
  CUstream stream_;
  std::vector<uint8_t> buffer_;
  std::map<uint64_t, uint64_t> ends_;  ///< of the allocations, by their starts
};

}  // namespace breakeven::observing
