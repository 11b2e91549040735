// The settings to choose from: values of parameters, by blocks, by grids.
#pragma once

#include "tune/plan.hpp"
#include "tune/ptx/ptx.hpp"

namespace breakeven::tuning {

/// A macro or a template argument, with the values to try.
struct Axis {
  std::string name;
  std::vector<std::string> values;
};

/// Reads each NAME=V1,V2. Throws ValueError, as the others do.
std::vector<Axis> parse_params(const std::vector<std::string>& params);

/// Reads "128,256", "16x16,32x8" or, where `dimensions` is 2, "TILE,TILE". `variables` are the
/// names that may stand next to an 'x'.
std::vector<Formulas> parse_extents(const std::vector<std::string>& flags, int dimensions,
                                    const Variables& variables);

/// How many of x, y and z a kernel uses.
int dimensions_of(const ptx::Kernel& kernel);

/// Blocks of 32 to 1024 threads, the likeliest first. They vary where the pattern has a 0.
std::vector<std::array<int64_t, 3>> blocks_like(const std::array<int64_t, 3>& pattern);

/// Those on the axes that the kernel has threads on. The first has 256.
std::vector<Formulas> usual_blocks(const ptx::Kernel& kernel);

/// Every combination of the values that meets those conditions which need only them.
std::vector<Parameters> combinations(const std::vector<Axis>& axes,
                                     const std::vector<std::string>& conditions);

constexpr size_t max_settings = 100'000;

[[noreturn]] void refuse_large_space();

}  // namespace breakeven::tuning
