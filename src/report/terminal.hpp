// Records as text for people.
#pragma once

#include <breakeven/options.hpp>

#include <breakeven/report.hpp>
#include "plan/profile.hpp"

namespace breakeven::report {

std::string to_text(const Machine& machine);
std::string to_text(const Explanation& explanation);
std::string to_text(const Profile& profile);
std::string to_text(const Report& report, bool in_colour);

/// Whether a matrix would flood a terminal.
bool is_large(const ConstView& matrix);

/// The corners of a matrix in host memory.
std::string summarise(const ConstView& matrix);

}  // namespace breakeven::report
