#include "scalars.hpp"

namespace breakeven::python {

namespace nb = nanobind;

Scalar scalar_from(nb::handle number, DType array, const Options& options) {
  if (PyBool_Check(number.ptr())) return number.is(Py_True);
  if (PyFloat_CheckExact(number.ptr())) return PyFloat_AsDouble(number.ptr());
  if (std::int64_t value = 0; nb::try_cast(number, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(number, value)) return value;
  if (is_float(options.dtype.value_or(array))) return static_cast<double>(nb::float_(number));
  if (options.overflow == Overflow::wrap) return PyLong_AsUnsignedLongLongMask(number.ptr());
  throw OverflowError(
      "the number does not fit 64 bits; use a float dtype, or overflow \"wrap\" for its low bits");
}

}  // namespace breakeven::python
