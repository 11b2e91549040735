#include "call.hpp"

#include <algorithm>
#include <breakeven/operations.hpp>

#include <fmt/format.h>
#include "measure/stopwatch.hpp"
#include "ops/hardware.hpp"
#include "scalars.hpp"

namespace breakeven::python {

void warn(const std::string& message) {
  const WithGil lock;
  if (or_park([&] { return PyErr_WarnEx(PyExc_RuntimeWarning, message.c_str(), 1); }) != 0)
    throw nb::python_error();
}

Options options_from(nb::handle dtype, std::string_view device, std::string_view overflow,
                     std::string_view method) {
  Options options{.device = parse_device(device),
                  .overflow = parse_overflow(overflow),
                  .method = parse_method(method),
                  .warn = warn};
  if (!dtype.is_none()) options.dtype = dtype_from(dtype);
  return options;
}

std::function<void()> signal_poll() {
  // Taking the lock can mean waiting for another thread's turn to end, so it is done rarely.
  return [since = measure::Stopwatch()]() mutable {
    if (since.seconds() < 0.05) return;
    const WithGil lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    since = {};
  };
}

nb::object multiply(nb::handle a_object, nb::handle b_object, nb::handle out_object,
                    Options options) {
  const PyArray a = PyArray::input(a_object, "matmul");
  const PyArray b = PyArray::input(b_object, "matmul");
  PyArray out = out_object.is_none()
                    ? PyArray::result(matmul_result(a.view(), b.view(), options), {{&a, &b}})
                    : PyArray::output(out_object, "matmul");
  {
    const Unlocked unlocked(options, {{&a, &b, &out}});
    matmul(a.view(), b.view(), out.view(), options);
  }
  return out.finish();
}

Axes axes_from(nb::handle axis, bool keepdims) {
  if (axis.is_none()) return {std::nullopt, keepdims};
  return {dims_from(axis), keepdims};
}

PyCall::PyCall(Op op, const nb::tuple& operands, nb::handle axis, const Options& options)
    : call{.op = op, .axes = axes_from(axis, false), .options = options} {
  const auto count = static_cast<int>(operands.size());
  if (count != array_count(op) && (!traits_of(op).takes_number || count != 2)) {
    throw TypeError(fmt::format("{} takes {}", name_of(op),
                                array_count(op) == 1 ? "one array" : "two operands"));
  }
  std::array<nb::handle, 2> objects{operands[0], operands[count - 1]};
  if (op == Op::add && is_number(objects[0])) std::swap(objects[0], objects[1]);
  arrays_.push_back(PyArray::input(objects[0], name_of(op)));
  if (count == 2 && !is_product(op) && is_number(objects[1])) {
    call.op = Op::increment;
    call.by = scalar_from(objects[1], arrays_[0].view().dtype, options);
  } else if (count == 2) {
    if (traits_of(op).takes_number) call.op = Op::add;
    arrays_.push_back(PyArray::input(objects[1], name_of(op)));
  }
  for (const PyArray& array : arrays_) call.arrays.push_back(array.view());
}

const Call& PyCall::ordered() {
  unlock();
  return call;
}

Unlocked PyCall::unlock() { return {call.options, {{&arrays_.front(), &arrays_.back()}}}; }

Unlocked::Unlocked(Options& options, std::span<const PyArray* const> arrays) {
  constexpr int64_t few_elements = 4096;
  bool is_brief = !options.device || !options.device->is_gpu();
  const PyArray* ordered = nullptr;
  for (const PyArray* array : arrays) {
    const View& view = array->view();
    is_brief = is_brief && !view.location.is_gpu() && element_count(view.shape) <= few_elements;
    if (!view.location.is_gpu() || (ordered != nullptr && array->shares_stream_with(*ordered)))
      continue;
    // Arrays of two libraries may have two streams, and the operation waits for only one.
    if (ordered != nullptr) {
      void* stream = array->stream();
      const WithoutGil release;
      hardware().open_gpu(view.location.gpu, stream);
    } else {
      options.stream = array->stream();
      ordered = array;
    }
  }
  if (is_brief) return;

  options.poll = signal_poll();
  release_.emplace();
}

}  // namespace breakeven::python
