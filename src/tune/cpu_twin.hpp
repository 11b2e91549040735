#pragma once

#include "tune/plan.hpp"
#include "tune/source/compiler.hpp"

namespace breakeven::tuning {

/// Matches a CPU function's parameters with the kernel's: by name, then by type in order. An extra
/// integer gets the size. Throws a ValueError that says what does not match.
CpuCall match_cpu_function(const Function& function, const Compiled& compiled, const Plan& plan);

/// The call, with the kernel's names.
std::string describe(const CpuCall& call, const Plan& plan);

}  // namespace breakeven::tuning
