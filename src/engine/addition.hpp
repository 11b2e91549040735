#pragma once

#include "backend/backend.hpp"

namespace breakeven {

/// out = a + b with the operands broadcast. Each lies on the host or on the back end's device,
/// and `out` is either `a` itself or apart from both.
///
/// Returns the index of an entry that overflowed, and has then restored an `a` that is `out`: by
/// `host` if it lies there, since that needs no memory.
std::optional<Dims> run_addition(Backend& backend, Backend& host, const ConstView& a,
                                 const ConstView& b, const View& out, const Options& options);

}  // namespace breakeven
