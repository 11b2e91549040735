// Calls that NVIDIA's release notes list as wrong in some cuBLAS 13, by their numbers there. The
// process may have loaded any version, so they are avoided where they apply. It needs no CUDA.
#pragma once

#include "core/portable.hpp"

namespace breakeven::cuda {

struct Errata {
  /// 6580689: split-K drops terms where the parts do not divide k, and are whole stages long.
  bool has_faulty_split_k = false;
  /// 6040940: a batch reads past an operand whose matrices coincide or interleave.
  bool overreads_shared_operands = false;

  /// CUB-10445: a matrix-vector product that accumulates goes wrong beyond this many lines.
  static constexpr int64_t most_accumulated_lines = 3'145'680 / 256 * 256;

  /// `version` is as cuBLAS gives it: 130100 for 13.1.0.
  static constexpr Errata of(int version, int capability_major) {
    return {
        .has_faulty_split_k = version < 130800 && capability_major >= 9 && capability_major <= 11,
        .overreads_shared_operands = capability_major == 12};
  }
};

}  // namespace breakeven::cuda
