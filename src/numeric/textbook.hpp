// What the textbook loops and kernels share. They wrap silently, as hand-written ones do.
#pragma once

#include "numeric/adding.hpp"

namespace breakeven {

/// Dense arrays of one type. `out` has rows x cols entries, except that a sum has one.
struct TextbookJob {
  const void* a = nullptr;
  const void* b = nullptr;
  void* out = nullptr;
  int64_t rows = 1;
  int64_t depth = 0;  ///< of a product
  int64_t cols = 0;
  int64_t b_stride = 0;     ///< between the rows of b, which only the CPU's product lets differ
  uint64_t step = 0;        ///< of increment, as an element's bits
  void* scratch = nullptr;  ///< 16 bytes of zeros for a sum's kernel, which leaves them so

  template <class T>
  BE_PORTABLE T step_as() const {
    T value;
    __builtin_memcpy(&value, &step, sizeof value);
    return value;
  }
};

template <class T>
BE_PORTABLE T plus_product(T sum, T a, T b) {
  if constexpr (std::is_same_v<T, Bool>) {
    return plus(sum, cast_element<Bool>(value_of(a) & value_of(b)));
  } else if constexpr (std::is_integral_v<T>) {
    using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    return plus(sum, static_cast<T>(static_cast<Word>(a) * static_cast<Word>(b)));
  } else {
    return sum + a * b;
  }
}

/// A sum runs in 64 bits, and ends as float32 only if its terms are.
template <class T>
using TextbookTotal = std::conditional_t<std::is_floating_point_v<T>, double, unsigned long long>;
template <class T>
using TextbookSum = std::conditional_t<std::is_floating_point_v<T>, T, unsigned long long>;

}  // namespace breakeven
