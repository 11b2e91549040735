#include "numeric/guard.hpp"

namespace breakeven {

NormLimits norm_limits(int64_t k) {
  // Rounding each element by up to a half adds at most this to a line's norm.
  const double rounding = std::sqrt(static_cast<double>(k)) / 2;
  NormLimits limits{};
  for (int count = 1; count <= max_float_moduli; ++count) {
    const double limit = std::sqrt(residue_capacity(count)) * (1 - 0x1p-40) - rounding;
    // A limit under a half rounds everything to zero, which the guard then refuses.
    limits[count] = greater(limit, 0.25);
  }
  return limits;
}

GuardVerdict judge(const FloatSummary& a, const FloatSummary& b, int64_t k, bool is_float32) {
  using Kind = GuardVerdict::Kind;
  if (!a.scalable || !b.scalable) return {Kind::not_scalable};
  const double largest =
      is_float32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  if (a.largest_norm * b.largest_norm > largest / 2) return {Kind::may_overflow};

  // One unit roundoff is left for the final rounding, and a sliver for this function's own.
  const double unit_roundoff = is_float32 ? 0x1p-24 : 0x1p-53;
  const double overlap = greater(0.0, a.evenness + b.evenness - 1 - 0x1p-50);
  const double allowed =
      (std::sqrt(static_cast<double>(k)) - 1) * unit_roundoff * overlap * (1 - 0x1p-10);
  for (int count = 1; count <= max_float_moduli; ++count) {
    const double error =
        a.rounding[count] + b.rounding[count] + a.rounding[count] * b.rounding[count];
    if (error <= allowed) return {error == 0 ? Kind::lossless : Kind::rounded, count};
  }
  return {Kind::too_uneven};
}

}  // namespace breakeven
