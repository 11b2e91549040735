#pragma once

#include <breakeven/array.hpp>
#include <string>
#include <vector>

namespace breakeven::measure {

/// Reads 1000000, 1,000,000, 1_000_000, 1e6 or 2^20. Throws ValueError unless it is 1 to 2^48.
std::int64_t parse_count(std::string_view text);

/// N, WxH, MxKxN, or NAME=N,NAME=N.
struct Size {
  Dims extents;
  std::vector<std::string> names;  ///< one for each extent, or none

  /// An empty text gives no extents. Throws ValueError.
  static Size parse(std::string_view text);
};

}  // namespace breakeven::measure
