// Sums of products that may need more than a word but seldom do. The processor's flags tell where,
// for less than it costs to bound the values first.
#pragma once

#include "core/visit.hpp"

namespace breakeven::cpu {

struct FlaggedSum {
  int64_t sum = 0;
  int64_t terms = 0;  ///< taken before one that would overflow

  template <class Element>
  static FlaggedSum of(const Element* a, int64_t a_step, const Element* b, int64_t b_step,
                       int64_t count) {
    FlaggedSum done;
#pragma GCC unroll 4
    for (; done.terms < count; ++done.terms, a += a_step, b += b_step) {
      int64_t next = 0;
      if (__builtin_mul_overflow(value_of(*a), value_of(*b), &next) ||
          __builtin_add_overflow(done.sum, next, &next)) [[unlikely]]
        break;
      done.sum = next;
    }
    return done;
  }
};

}  // namespace breakeven::cpu
