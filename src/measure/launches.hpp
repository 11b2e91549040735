// Which launch settings suit a textbook kernel.
#pragma once

#include "measure/problem.hpp"

namespace breakeven::measure {

/// Blocks of 32 to 1024 threads, flat and where the problem has rows 2-D, by 1 to 8 elements a
/// thread. The likeliest come first.
std::vector<TextbookLaunch> launches_for(const Problem& problem);

/// Times and ranks them. Where time runs out, the last are left out.
Group compare_launches(Lab& lab, const Problem& problem,
                       const std::vector<TextbookLaunch>& launches, double seconds);

/// With the gain over a block of 256 threads, one element each.
std::string textbook_verdict(const std::vector<Record>& records);

}  // namespace breakeven::measure
