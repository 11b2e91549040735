// The arithmetic of elementwise sums.
#pragma once

#include <limits>

#include "core/visit.hpp"
#include "numeric/range.hpp"

namespace breakeven {

/// NumPy's sum of two elements of one type: integers wrap, and bools are ored.
template <class T>
BE_PORTABLE T plus(T a, T b) {
  if constexpr (std::is_same_v<T, Bool>) {
    return cast_element<Bool>(a.byte | b.byte);
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::make_unsigned_t<T>>(a) +
                          static_cast<std::make_unsigned_t<T>>(b));
  } else {
    return a + b;
  }
}

/// Only integers are ever subtracted. They wrap.
template <class T>
BE_PORTABLE T negated_if(bool subtracts, T value) {
  if constexpr (std::is_integral_v<T>) {
    return subtracts ? static_cast<T>(0 - static_cast<std::make_unsigned_t<T>>(value)) : value;
  } else {
    return value;
  }
}

/// Whether plus(a, b) is not the true sum.
template <class T>
BE_PORTABLE bool wraps(T a, T b) {
  if constexpr (!std::is_integral_v<T>) {
    return false;
  } else {
#ifdef __CUDA_ARCH__
    if constexpr (std::is_signed_v<T>) return ((a ^ plus(a, b)) & (b ^ plus(a, b))) < 0;
    return plus(a, b) < a;
#else
    // The processor's own flag makes the check nearly free.
    T sum = 0;
    return __builtin_add_overflow(a, b, &sum);
#endif
  }
}

/// One number to add to many of type T. It may itself lie outside T, as -1 does for uint8.
template <class T>
struct Addend {
  T value{};
  T low{};  ///< the least integer whose sum fits, as high is the greatest
  T high{};

  static Addend of(const void* element, DType dtype) {
    Addend addend{load_as<T>(element, dtype, 0)};
    if constexpr (std::is_integral_v<T>) {
      const Range whole = range_of(dtype_of<T>());
      const auto exact = load_as<Int128>(element, dtype, 0);
      Range fits{greater(whole.low, whole.low - exact), lesser(whole.high, whole.high - exact)};
      if (fits.low > fits.high) fits = {whole.high, whole.low};
      addend.low = static_cast<T>(fits.low);
      addend.high = static_cast<T>(fits.high);
    }
    return addend;
  }

  BE_PORTABLE bool overflows([[maybe_unused]] T other) const {
    if constexpr (std::is_integral_v<T>) {
      return other < low || other > high;
    } else {
      return false;
    }
  }
};

/// Adds integers of any two types into a third.
struct ExactAdder {
  DType dtype;
  Range fits;

  /// Returns whether the sum fits.
  BE_PORTABLE bool add(Int128 a, Int128 b, void* out, int64_t offset) const {
    const Int128 sum = a + b;
    store_bits(out, dtype, offset, static_cast<uint64_t>(sum));
    return sum >= fits.low && sum <= fits.high;
  }
};

}  // namespace breakeven
