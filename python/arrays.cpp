#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <dlpack/dlpack.h>
#include <fmt/format.h>
#include <nanobind/stl/string_view.h>
#include <numpy/arrayobject.h>

#include <array>
#include <bit>

#include "core/shape.hpp"
#include "gil.hpp"

namespace breakeven::python {
namespace {

nb::object checked(void* created) {
  if (created == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(created));
}

PyArrayObject* as_array(nb::handle object) {
  return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// Set as the module loads. An import during a call could wait for a thread that waits for it.
nb::handle libraries;
nb::handle matrix_type;

[[noreturn]] void refuse_dtype(nb::handle dtype, const char* operation) {
  throw TypeError(fmt::format(
      "{}: dtype {} is not supported; use bool, an integer of 8 to 64 bits, float32 or float64",
      operation, nb::str(dtype).c_str()));
}

DType dtype_of_descr(PyArray_Descr* descr, const char* operation) {
  if (const auto dtype = find_dtype(static_cast<DTypeKind>(descr->kind), PyDataType_ELSIZE(descr)))
    return *dtype;
  refuse_dtype(reinterpret_cast<PyObject*>(descr), operation);
}

View view_of_numpy(PyArrayObject* array, const char* operation) {
  const int rank = PyArray_NDIM(array);
  View view{PyArray_DATA(array),
            dtype_of_descr(PyArray_DESCR(array), operation),
            {PyArray_DIMS(array), PyArray_DIMS(array) + rank},
            {}};
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(view.dtype)));
  for (int axis = 0; axis < rank; ++axis)
    view.strides.push_back(PyArray_STRIDE(array, axis) >> shift);
  return view;
}

void check_writable(nb::handle object, const char* operation) {
  if (!PyArray_Check(object.ptr())) {
    throw TypeError(fmt::format("{}: cannot write into a {}; pass an array", operation,
                                nb::type_name(object.type()).c_str()));
  }
  if (!PyArray_ISWRITEABLE(as_array(object))) {
    throw ValueError(fmt::format("{}: the array to be written is read-only", operation));
  }
}

/// With no `data`, NumPy allocates.
nb::object new_numpy(const Dims& shape, DType dtype, void* data, bool is_column_major,
                     const int64_t* byte_strides = nullptr) {
  constexpr std::array numbers = {NPY_BOOL,   NPY_INT8,    NPY_INT16,  NPY_INT32,
                                  NPY_INT64,  NPY_UINT8,   NPY_UINT16, NPY_UINT32,
                                  NPY_UINT64, NPY_FLOAT32, NPY_FLOAT64};
  static_assert(numbers.size() == all_dtypes.size());
  const int flags =
      (is_column_major ? NPY_ARRAY_F_CONTIGUOUS : 0) | (data != nullptr ? NPY_ARRAY_WRITEABLE : 0);
  return checked(PyArray_New(&PyArray_Type, shape.size(), shape.begin(),
                             numbers[static_cast<int>(dtype)], byte_strides, data, 0, flags,
                             nullptr));
}

DTypeKind kind_of(DLDataType type) {
  switch (type.code) {
    case kDLBool: return DTypeKind::boolean;
    case kDLInt: return DTypeKind::signed_integer;
    case kDLUInt: return DTypeKind::unsigned_integer;
    case kDLFloat: return DTypeKind::real;
    default: return DTypeKind::none;
  }
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  libraries = nb::module_::import_("breakeven._libraries").release();
  matrix_type = nb::object(nb::module_::import_("numpy").attr("matrix")).release();
}

DType dtype_from(nb::handle dtype) {
  PyArray_Descr* descr = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &descr) == 0) {
    const nb::python_error unknown;
    const nb::str text(dtype);
    const std::string_view name = text.c_str();
    if (!name.starts_with("torch.")) refuse_dtype(dtype, "breakeven");
    return dtype_from(nb::cast(name.substr(6)));
  }
  const nb::object owner = checked(descr);
  return dtype_of_descr(descr, "breakeven");
}

Dims dims_from(nb::handle dims) {
  const auto integer = [](nb::handle object) {
    return nb::cast<int64_t>(checked(PyNumber_Index(object.ptr())));
  };
  if (!nb::isinstance<nb::tuple>(dims) && !nb::isinstance<nb::list>(dims)) return {integer(dims)};
  Dims result;
  for (const nb::handle each : dims) result.push_back(integer(each));
  return result;
}

nb::object borrowed_numpy(const ConstView& view) {
  Dims strides;
  for (const int64_t stride : view.strides) strides.push_back(stride * size_of(view.dtype));
  return new_numpy(view.shape, view.dtype, const_cast<void*>(view.data), false, strides.begin());
}

nb::object to_numpy(const Array& array, bool is_column_major) {
  nb::capsule owner(new Array(array),
                    [](void* owned) noexcept { delete static_cast<Array*>(owned); });
  nb::object result = new_numpy(array.shape(), array.dtype(), array.view().data, is_column_major);
  if (PyArray_SetBaseObject(as_array(result), owner.release().ptr()) < 0) throw nb::python_error();
  return result;
}

PyArray PyArray::from_library(nb::handle library, nb::handle object, const char* operation) {
  PyArray array;
  array.object_ = nb::borrow(object);
  array.library_ = nb::borrow(library);
  // The capsule stays unconsumed, so it frees the tensor when it is dropped.
  array.holder_ = call_method(library, "export", object);
  const auto* managed =
      static_cast<DLManagedTensor*>(PyCapsule_GetPointer(array.holder_.ptr(), "dltensor"));
  if (managed == nullptr) throw nb::python_error();
  const DLTensor& tensor = managed->dl_tensor;
  const auto dtype = find_dtype(kind_of(tensor.dtype), tensor.dtype.bits / 8);
  if (!dtype) refuse_dtype(object.attr("dtype"), operation);

  View& view = array.view_;
  view = {static_cast<char*>(tensor.data) + tensor.byte_offset,
          *dtype,
          {tensor.shape, tensor.shape + tensor.ndim},
          {}};
  view.strides = tensor.strides == nullptr ? row_major_strides(view.shape)
                                           : Dims(tensor.strides, tensor.strides + tensor.ndim);
  // CuPy 14.2 divides strides by the element's size as if unsigned. Multiplying restores their
  // sign.
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(view.dtype)));
  for (int axis = 0; axis < view.strides.size(); ++axis)
    view.strides[axis] = view.strides[axis] << shift >> shift;
  const DLDeviceType place = tensor.device.device_type;
  if (place == kDLCUDA || place == kDLCUDAManaged) {
    view.location = Location::on_gpu(tensor.device.device_id);
  } else if (place != kDLCPU && place != kDLCUDAHost) {
    throw TypeError(fmt::format("{}: an array lies on neither the host nor a CUDA GPU", operation));
  }
  return array;
}

PyArray PyArray::adopt(nb::handle object, Use use, const char* operation) {
  if (!PyArray_CheckExact(object.ptr())) {
    const nb::object library =
        call_method(libraries, "library_of", object, nb::bool_(use != Use::values));
    if (!library.is_none()) return from_library(library, object, operation);
  }
  if (use == Use::output) check_writable(object, operation);
  const bool is_array = PyArray_Check(object.ptr());
  PyArray array;
  array.object_ = nb::borrow(object);
  array.is_matrix_ =
      is_array && !PyArray_CheckExact(object.ptr()) && nb::isinstance(object, matrix_type);
  const bool is_usable = is_array && PyArray_ISBEHAVED_RO(as_array(object));
  if (!is_usable) {
    array.holder_ = checked(or_park([&] {
      return PyArray_CheckFromAny(object.ptr(), nullptr, 0, 0,
                                  NPY_ARRAY_ALIGNED | NPY_ARRAY_NOTSWAPPED, nullptr);
    }));
  }
  array.view_ = view_of_numpy(as_array(array.holder_ ? array.holder_ : object), operation);
  return array;
}

PyArray PyArray::input(nb::handle object, const char* operation) {
  return adopt(object, Use::input, operation);
}

PyArray PyArray::values(nb::handle object, const char* operation) {
  return adopt(object, Use::values, operation);
}

PyArray PyArray::output(nb::handle object, const char* operation) {
  return adopt(object, Use::output, operation).as_output(operation);
}

PyArray PyArray::as_output(const char* operation) const {
  library_ ? void(call_method(library_, "will_write", object_))
           : check_writable(object_, operation);
  return *this;
}

PyArray PyArray::result(const ResultSpec& spec, std::span<const PyArray* const> operands) {
  for (const PyArray* operand : operands) {
    if (!operand->library_ || operand->view_.location != spec.location) continue;
    nb::list shape;
    for (const int64_t extent : spec.shape) shape.append(extent);
    const nb::object made =
        call_method(operand->library_, "empty", operand->object_, shape,
                    nb::cast(name_of(spec.dtype)), nb::bool_(spec.is_column_major));
    PyArray array;
    array.object_ = made[0];
    array.library_ = operand->library_;
    array.view_ = {
        PyLong_AsVoidPtr(made[1].ptr()), spec.dtype, spec.shape,
        spec.is_column_major ? column_major_strides(spec.shape) : row_major_strides(spec.shape),
        spec.location};
    return array;
  }
  // From this size malloc hands out fresh pages, whose first touch costs as much as a whole sum.
  constexpr int64_t least_cached = 32 * mebibyte;
  PyArray array;
  array.object_ = element_count(spec.shape) * size_of(spec.dtype) < least_cached
                      ? new_numpy(spec.shape, spec.dtype, nullptr, spec.is_column_major)
                      : to_numpy(Array(spec.shape, spec.dtype), spec.is_column_major);
  array.view_ = view_of_numpy(as_array(array.object_), "breakeven");
  array.is_new_ = true;
  for (const PyArray* operand : operands)
    array.is_matrix_ |= operand->is_matrix_ && !spec.shape.empty();
  return array;
}

void* PyArray::stream() const {
  if (!view_.location.is_gpu()) return nullptr;
  return PyLong_AsVoidPtr(call_method(library_, "stream", object_).ptr());
}

nb::object PyArray::finish() {
  if (is_matrix_ && is_new_) return call_method(object_, "view", matrix_type);
  // As in NumPy, a new result with no axes is a scalar.
  if (is_new_) return checked(PyArray_Return(as_array(object_.release())));
  if (!library_ && holder_ &&
      or_park([&] { return PyArray_CopyInto(as_array(object_), as_array(holder_)); }) < 0) {
    throw nb::python_error();
  }
  return object_;
}

}  // namespace breakeven::python
