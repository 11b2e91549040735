// Keeps the pool's threads on different cores.
#pragma once

namespace breakeven {

/// While another library's idle threads spin, as NumPy's do after a product, Linux wakes two of
/// ours on one core. GNU OpenMP never yields, so every loop would then last two time slices.
/// Call this before a parallel loop. It acts at most once in a millisecond.
void seat_threads();

}  // namespace breakeven
