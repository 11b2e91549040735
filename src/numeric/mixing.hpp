// The sums of Strassen's rule, in Winograd's form, for one place in every quarter of a matrix.
#pragma once

#include <array>

#include "core/visit.hpp"

namespace breakeven {

enum class Mix : uint8_t {
  of_a,         ///< A11, A12, A21, A22 give the factors S1 to S4
  of_b,         ///< B11, B21, B12, B22 give the factors T1 to T4
  of_products,  ///< P1 to P7 give C11, C12, C21, C22
};

constexpr int max_mixed = 7;

template <Mix Kind>
constexpr int mixed_count = Kind == Mix::of_products ? max_mixed : 4;

/// Word is unsigned, and wraps.
template <Mix Kind, class Word>
BE_PORTABLE std::array<Word, 4> mixed(const std::array<Word, mixed_count<Kind>>& x) {
  const auto words = [](auto... sums) { return std::array{static_cast<Word>(sums)...}; };
  if constexpr (Kind == Mix::of_a) {
    const auto s2 = x[2] + x[3] - x[0];
    return words(x[2] + x[3], s2, x[0] - x[2], x[1] - s2);
  } else if constexpr (Kind == Mix::of_b) {
    const auto t2 = x[3] - x[2] + x[0];
    return words(x[2] - x[0], t2, x[3] - x[2], t2 - x[1]);
  } else {
    const auto shared = x[0] + x[5];
    return words(x[0] + x[1], shared + x[4] + x[2], shared + x[6] - x[3], shared + x[6] + x[4]);
  }
}

/// Calls visitor(std::integral_constant<Mix, kind>).
void visit_mix(Mix kind, const auto& visitor) {
  if (kind == Mix::of_a) return visitor(std::integral_constant<Mix, Mix::of_a>());
  if (kind == Mix::of_b) return visitor(std::integral_constant<Mix, Mix::of_b>());
  visitor(std::integral_constant<Mix, Mix::of_products>());
}

}  // namespace breakeven
