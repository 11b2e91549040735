#pragma once

#include <nanobind/nanobind.h>

#include <breakeven/options.hpp>
#include <breakeven/scalar.hpp>

namespace breakeven::python {

/// Whether it is Python's own bool, int or float. NumPy's scalars keep their types, like arrays.
inline bool is_number(nanobind::handle object) {
  return PyLong_CheckExact(object.ptr()) || PyFloat_CheckExact(object.ptr()) ||
         PyBool_Check(object.ptr());
}

/// A number that is to be added to an array of this dtype.
Scalar scalar_from(nanobind::handle number, DType array, const Options& options);

}  // namespace breakeven::python
