#pragma once

#include "backend/backend.hpp"

namespace breakeven {

/// The axes of `out` are the first of `terms`.
SumJob sum_job(const ConstView& terms, const View& out, SumEpilogue epilogue);

/// Sums `terms` over the axes after those of `out`. Each lies on the host or on the back end's
/// device, and they do not overlap. Returns the index of a sum that overflowed.
std::optional<Dims> run_reduction(Backend& backend, const ConstView& terms, const View& out,
                                  const Options& options);

}  // namespace breakeven
