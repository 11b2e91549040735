#pragma once

#include <breakeven/options.hpp>

#include "core/shape.hpp"

namespace breakeven {

/// out = a + b on `device`, with the operands broadcast. Each lies on the host or on that device,
/// and `out` is either `a` itself or apart from both.
///
/// Returns the index of an entry that overflowed, and has then restored an `a` that is `out`.
std::optional<Dims> run_addition(Location device, const ConstView& a, const ConstView& b,
                                 const View& out, const Options& options);

}  // namespace breakeven
