// Python's arrays as views: NumPy's through its C interface, CuPy's and PyTorch's through DLPack.
#pragma once

#include <nanobind/nanobind.h>

#include <breakeven/operations.hpp>
#include <span>

namespace breakeven::python {

namespace nb = nanobind;

void import_numpy();

/// Takes whatever numpy.dtype does, and PyTorch's dtypes.
DType dtype_from(nb::handle dtype);

/// An integer, or a tuple or list of them.
Dims dims_from(nb::handle dims);

/// A NumPy array that shares an array's host memory, and keeps it alive.
nb::object to_numpy(const Array& array, bool is_column_major = false);

/// For host memory, which must outlive the array.
nb::object borrowed_numpy(const ConstView& view);

/// Keeps a Python array alive, and shows it as a view.
class PyArray {
 public:
  /// Takes anything that NumPy can make an array of, unless it has its own arithmetic.
  static PyArray input(nb::handle object, const char* operation);

  /// Takes that too, where only its values matter.
  static PyArray values(nb::handle object, const char* operation);

  /// Takes an array that is to be written.
  static PyArray output(nb::handle object, const char* operation);

  /// A new array, of the kind of the operands.
  static PyArray result(const ResultSpec& spec, std::span<const PyArray* const> operands);

  /// This input, to be written in place.
  PyArray as_output(const char* operation) const;

  const View& view() const { return view_; }

  /// Whether it is a numpy.matrix, whose results are matrices too.
  bool is_matrix() const { return is_matrix_; }

  /// The stream on which its library queues work, if it lies on a GPU.
  void* stream() const;
  bool shares_stream_with(const PyArray& other) const {
    return library_.is(other.library_) && view_.location == other.view_.location;
  }

  /// What the call returns, once the view is written.
  nb::object finish();

 private:
  enum class Use : std::uint8_t { input, values, output };

  static PyArray adopt(nb::handle object, Use use, const char* operation);
  static PyArray from_library(nb::handle library, nb::handle object, const char* operation);

  nb::object object_;   ///< what the user gave, or gets
  nb::object holder_;   ///< a DLPack capsule, or a copy in a form that the kernels can use
  nb::object library_;  ///< from _libraries.py; empty for NumPy
  View view_;
  bool is_new_ = false;
  bool is_matrix_ = false;
};

}  // namespace breakeven::python
