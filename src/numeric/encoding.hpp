// How the elements of one operand become int8 planes.
#pragma once

#include <cmath>

#include "numeric/digits.hpp"
#include "numeric/guard.hpp"
#include "numeric/residues.hpp"

namespace breakeven {

struct Encoding {
  int planes = 1;
  bool is_residues = false;
  bool needs_64_bits = false;  ///< else 32-bit words carry all that the planes depend on
  uint64_t bias = 0;           ///< added to a value to give its word
  uint64_t padding = 0;        ///< the word whose planes are all zero
  std::array<Reducer, max_moduli> reducers{};

  static Encoding digits(const DigitCode& code) {
    return {code.count, false, code.count > 4, code.bias(), code.reach(), {}};
  }

  static Encoding residues(int count, const Range& range) {
    const bool wide = !range_of(DType::int32).contains(range);
    uint64_t lift = 0;
    if (range.low < 0) lift = uint64_t{1} << (wide ? 63 : 31);
    Encoding encoding{count, true, wide, lift, lift, {}};
    for (int i = 0; i < count; ++i) encoding.reducers[i] = Reducer::make(moduli[i], lift);
    return encoding;
  }

  /// `scale` is the line's power of two, and applies to floats alone.
  template <class Word, class Element>
  BE_PORTABLE Word word_of(Element element, [[maybe_unused]] double scale) const {
    if constexpr (std::is_floating_point_v<Element>) {
      return static_cast<Word>(nearest<std::make_signed_t<Word>>(element * scale)) +
             static_cast<Word>(bias);
    } else {
      return static_cast<Word>(value_of(element)) + static_cast<Word>(bias);
    }
  }

 private:
  template <class Integer>
  BE_PORTABLE static Integer nearest(double value) {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Integer) == 4) return __double2int_rn(value);
    return __double2ll_rn(value);
#else
    return static_cast<Integer>(std::rint(value));
#endif
  }
};

}  // namespace breakeven
