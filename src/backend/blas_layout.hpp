// How a strided matrix is described to a BLAS.
#pragma once

#include <optional>

#include "core/matrix.hpp"

namespace breakeven {

struct BlasLayout {
  bool row_major = true;
  int leading = 1;

  /// Empty where the matrix must be copied first.
  static std::optional<BlasLayout> of(const ConstMatrix& matrix) {
    if (const auto leading = leading_dimension(matrix)) return BlasLayout{true, *leading};
    if (const auto leading = leading_dimension(matrix.transposed())) {
      return BlasLayout{false, *leading};
    }
    return std::nullopt;
  }

  /// The leading dimension for a copy, so that its lines start on 16 bytes unless they are short.
  static int64_t aligned_pitch(int64_t length) {
    return length < 32 ? length : round_up(length, 4);
  }

 private:
  static std::optional<int> leading_dimension(const ConstMatrix& matrix) {
    // cuBLAS 13.1 gives wrong results on Hopper once a leading dimension spans 2^31 bytes.
    constexpr int64_t max_bytes = (int64_t{1} << 31) - 1;
    const int64_t leading = matrix.rows == 1 ? matrix.cols : matrix.row_stride;
    if (matrix.cols > 1 && matrix.col_stride != 1) return std::nullopt;
    if (leading < matrix.cols || leading * size_of(matrix.dtype) > max_bytes) return std::nullopt;
    return static_cast<int>(leading);
  }
};

}  // namespace breakeven
