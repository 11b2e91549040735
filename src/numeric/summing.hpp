// The arithmetic of long sums: exact for integers, and in about twice the precision for floats.
#pragma once

#include <cmath>

#include "core/visit.hpp"
#include "numeric/epilogue.hpp"

namespace breakeven {

/// The most terms that a Partial may hold.
constexpr int64_t max_partial_terms = int64_t{1} << 30;

template <class Element>
using SumNumber = std::conditional_t<std::is_floating_point_v<Element>, double, uint64_t>;

/// Knuth's two-sum: `extra` collects what each addition rounds away.
BE_PORTABLE void add_compensated(double& main, double& extra, double term) {
  const double sum = main + term;
  const double taken = sum - main;
  extra += (main - (sum - taken)) + (term - taken);
  main = sum;
}

/// The two numbers of a running sum are passed apart, so that loops over many can be vectorised.
template <class Element, class Number>
BE_PORTABLE void add_term(Number& main, [[maybe_unused]] Number& extra, Element term) {
  if constexpr (std::is_same_v<Element, double>) {
    add_compensated(main, extra, term);
  } else {
    main += static_cast<Number>(value_of(term));
    // The high halves show how often `main` has wrapped.
    if constexpr (sizeof(Element) == 8) extra += static_cast<Number>(term >> 32);
  }
}

template <class Number>
BE_PORTABLE void merge_sums(Number& main, Number& extra, Number other_main, Number other_extra) {
  extra += other_extra;
  if constexpr (std::is_floating_point_v<Number>) {
    add_compensated(main, extra, other_main);
  } else {
    main += other_main;
  }
}

template <class Number>
struct alignas(16) Partial {
  Number main = 0;
  Number extra = 0;

  template <class Element>
  BE_PORTABLE void add(Element term) {
    add_term(main, extra, term);
  }
  BE_PORTABLE void add(Partial other) { merge_sums(main, extra, other.main, other.extra); }

  /// For integers, the low 64 bits.
  BE_PORTABLE Number value() const {
    if constexpr (std::is_floating_point_v<Number>) {
      // Beside an infinity the compensation is NaN.
      return main + (std::isfinite(extra) ? extra : 0);
    } else {
      return main;
    }
  }
};

/// Where sums end: in the result, or in a carry while their terms are taken in several pieces.
struct SumEpilogue {
  static constexpr int64_t carry_bytes = 16;

  void* out = nullptr;
  DType dtype = DType::int64;
  bool has_long_terms = false;
  bool checked = false;
  Limits limits;
  int64_t first_number = 0;
  void* carry = nullptr;
  bool is_first = true;
  bool is_last = true;

  /// `number` counts the piece's sums, and `offset` is this one's place in `out`.
  BE_PORTABLE void finish(int64_t number, int64_t offset, Partial<double> sum,
                          int64_t& /*first_overflow*/) const {
    auto* carried = static_cast<Partial<double>*>(carry);
    if (!is_first) sum.add(carried[number]);
    if (!is_last) {
      carried[number] = sum;
      return;
    }
    visit_float(dtype, [&](auto tag) {
      static_cast<BE_TYPE(tag)*>(out)[offset] = static_cast<BE_TYPE(tag)>(sum.value());
    });
  }

  BE_PORTABLE void finish(int64_t number, int64_t offset, Partial<uint64_t> sum,
                          int64_t& first_overflow) const {
    const Int128 high = Int128{static_cast<int64_t>(sum.extra)} * (int64_t{1} << 32);
    auto total = Wide<2>::from(has_long_terms ? high + (sum.main - static_cast<uint64_t>(high))
                                              : static_cast<int64_t>(sum.main));
    auto* carried = static_cast<Wide<2>*>(carry);
    if (!is_first) total += carried[number];
    if (!is_last) {
      carried[number] = total;
    } else if (is_float(dtype)) {
      visit_float(dtype, [&](auto tag) {
        static_cast<BE_TYPE(tag)*>(out)[offset] = total.rounded<BE_TYPE(tag)>();
      });
    } else {
      const uint64_t bits = total.word[0];
      store_bits(out, dtype, offset, dtype == DType::boolean ? lesser<uint64_t>(bits, 1) : bits);
      if (checked && !total.is_within(limits.low, limits.high)) {
        first_overflow = lesser(first_overflow, first_number + number);
      }
    }
  }
};

}  // namespace breakeven
