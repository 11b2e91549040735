#pragma once

#include "tune/source/program.hpp"

namespace breakeven::tuning {

/// The call to paste into the user's program, with the grid as a formula of the sizes where it can
/// be.
std::string launch_line(const Program& program, const Plan& plan, const Setting& setting);

}  // namespace breakeven::tuning
