#pragma once

#include "tune/source/program.hpp"

namespace breakeven::tuning {

/// The call to paste into the user's program, with the grid as a formula of the sizes where it can
/// be.
std::string launch_line(const Program& program, const Plan& plan, const Setting& setting);

/// Such as "256" or "dim3(16, 16)".
std::string as_dim3(const Formulas& extents);

}  // namespace breakeven::tuning
