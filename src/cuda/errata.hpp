// Calls that NVIDIA's release notes list as wrong in some cuBLAS 13, by their numbers there. The
// process may have loaded any version, so they are avoided in all. 6580689 is a fault of algorithm
// 66, which cuBLASLt offers for none of float32, float64 and int8.
#pragma once

#include "core/portable.hpp"

namespace breakeven::cuda::errata {

/// 6040940: a batch reads past an operand whose matrices coincide or interleave.
constexpr bool overreads_shared_operands(int capability_major) { return capability_major == 12; }

/// CUB-10445: a matrix-vector product that accumulates goes wrong beyond this many lines.
constexpr int64_t most_accumulated_lines = 3'145'680 / 256 * 256;

}  // namespace breakeven::cuda::errata
