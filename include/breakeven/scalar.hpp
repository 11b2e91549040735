#pragma once

#include <breakeven/array.hpp>
#include <cstring>

namespace breakeven {

/// A number that takes on the type of the array it meets, as a Python number does in NumPy.
class Scalar {
 public:
  template <class T>
    requires std::is_arithmetic_v<T>
  Scalar(T value) : dtype_(dtype_of<T>()) {
    std::memcpy(&bits_, &value, sizeof value);
  }

  /// An array with no axes, which lives as long as this object.
  ConstView view() const { return {&bits_, dtype_, {}, {}}; }

  /// The type of its sum with an array: the array's, unless the number is of a higher kind.
  DType dtype_with(DType array) const {
    if (is_float(array) || dtype_ == DType::boolean) return array;
    if (is_float(dtype_)) return DType::float64;
    return array == DType::boolean ? DType::int64 : array;
  }

 private:
  std::uint64_t bits_ = 0;
  DType dtype_;
};

}  // namespace breakeven
