#pragma once

#include <breakeven/options.hpp>

#include "core/shape.hpp"

#include "backend/array_jobs.hpp"

namespace breakeven {

/// The axes of `out` are the first of `terms`.
SumJob sum_job(const ConstView& terms, const View& out, SumSink sink);

/// Sums `terms` over the axes after those of `out`, on `device`. Each lies on the host or on that
/// device, and they do not overlap. Returns the index of a sum that overflowed.
std::optional<Dims> run_reduction(Location device, const ConstView& terms, const View& out,
                                  const Options& options);

}  // namespace breakeven
