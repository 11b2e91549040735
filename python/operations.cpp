#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "bindings.hpp"
#include "call.hpp"
#include "core/text.hpp"
#include "ops/add.hpp"
#include "report/terminal.hpp"
#include "scalars.hpp"

namespace breakeven::python {
namespace {

using namespace nb::literals;
using Word = std::string_view;

/// NumPy's functions also take `out` in a tuple.
nb::handle single(nb::handle out) {
  return nb::isinstance<nb::tuple>(out) && nb::len(out) == 1 ? PyTuple_GetItem(out.ptr(), 0) : out;
}

/// A last overload, for a call that fits no other. nanobind would only list the signatures.
void bind_misuse(nb::module_& module, const char* name, std::string_view parameters) {
  module.def(name, [=](const nb::args&, const nb::kwargs& keywords) {
    const std::vector<std::string_view> known = split(parameters, ", ");
    for (const auto& [key, value] : keywords) {
      const auto keyword = nb::cast<Word>(key);
      const char* remedy = keyword == "where"
                               ? "; select the values first, as with np.where(mask, a, 0)"
                               : (keyword == "initial" ? "; add it to the result" : "");
      if (std::ranges::count(known, keyword) == 0)
        throw TypeError(fmt::format("{}: {}= is not supported{}", name, keyword, remedy));
    }
    throw TypeError(fmt::format(
        "{} takes ({}); device, overflow and method are strings, given by name", name, parameters));
  });
}

nb::object add_objects(const char* operation, nb::handle a_object, nb::handle b_object,
                       nb::handle out_object, Options& options) {
  if (is_number(a_object) && !is_number(b_object) && !out_object.is(a_object))
    std::swap(a_object, b_object);
  const PyArray a = PyArray::input(a_object, operation);
  const auto add_to = [&](const ConstView& b, const PyArray& b_array) {
    PyArray out =
        out_object.is_none()
            ? PyArray::result(add_result_as(operation, a.view(), b, options), {{&a, &b_array}})
        : out_object.is(a_object) ? a.as_output(operation)
                                  : PyArray::output(out_object, operation);
    {
      const Unlocked unlocked(options, {{&a, &b_array, &out}});
      add_as(operation, a.view(), b, out.view(), options);
    }
    return out.finish();
  };
  if (is_number(b_object)) {
    const Scalar number = scalar_from(b_object, a.view().dtype, options);
    options = with_scalar(std::move(options), a.view().dtype, number);
    return add_to(number.view(), a);
  }
  const PyArray b = PyArray::input(b_object, operation);
  return add_to(b.view(), b);
}

nb::object sum_object(nb::handle a_object, Axes axes, nb::handle out_object, Options options) {
  const PyArray a = PyArray::input(a_object, "sum");
  axes.keepdims = axes.keepdims || (a.is_matrix() && axes.summed);
  PyArray out = out_object.is_none() ? PyArray::result(sum_result(a.view(), axes, options), {{&a}})
                                     : PyArray::output(out_object, "sum");
  {
    const Unlocked unlocked(options, {{&a, &out}});
    sum(a.view(), axes, out.view(), options);
  }
  return out.finish();
}

Explanation explain(Word operation, const nb::args& operands, nb::handle axis, nb::handle dtype,
                    Word device, Word overflow, Word method) {
  PyCall call(parse_op(operation), operands, axis, options_from(dtype, device, overflow, method));
  const Unlocked unlocked = call.unlock();
  return call.call.explain();
}

constexpr const char* matmul_doc = R"(The matrix product, by NumPy's rules for shapes and types.

Integers are exact: an entry that does not fit the result's type raises OverflowError, unless
`overflow="wrap"` asks for NumPy's bits. Floats keep the error bound of cuBLAS and OpenBLAS, which
`method="native"` forces. `dtype` is the result's type. `device` is "auto", "cpu", "gpu" or "gpu:N".
CuPy and PyTorch arrays are used where they lie, and give a result of their own kind.)";

constexpr const char* add_doc = R"(a + b, by NumPy's rules for broadcasting and types.

An integer that does not fit raises OverflowError, unless `overflow="wrap"`. `out` may be an operand
or overlap one, and a call that fails leaves the operands as they were. See matmul for the rest.)";

constexpr const char* increment_doc = R"(a += by, in place. Returns `a`.

If an integer would not fit, it raises OverflowError and leaves `a` as it was.)";

constexpr const char* sum_doc = R"(The sum over an axis, a tuple of axes, or all of them.

Integers are exact, or raise OverflowError; partial sums that overflow and cancel are no error.
Floats are summed in about twice their precision, and the same call gives the same bits.)";

void bind_explanation(nb::module_& module) {
  nb::class_<Explanation>(module, "Explanation",
                          "Which device, scheme and kernel a call takes, and why.")
      .def_prop_ro("device", [](const Explanation& self) { return name_of(self.device); })
      .def_ro("device_reason", &Explanation::device_reason)
      .def_ro("cpu_seconds", &Explanation::cpu_seconds)
      .def_ro("gpu_seconds", &Explanation::gpu_seconds)
      .def_ro("rates", &Explanation::rates)
      .def_ro("scheme", &Explanation::scheme)
      .def_ro("scheme_reason", &Explanation::scheme_reason)
      .def_ro("int8_products", &Explanation::int8_products)
      .def_ro("tiles", &Explanation::tiles)
      .def_ro("scratch_bytes", &Explanation::scratch_bytes)
      .def_ro("kernels", &Explanation::kernels)
      .def("__repr__", [](const Explanation& self) { return report::to_text(self); });

  module.def("explain", &explain, "operation"_a, "operands"_a, "axis"_a = nb::none(),
             "dtype"_a = nb::none(), "device"_a = "auto", "overflow"_a = "error",
             "method"_a = "auto",
             "What add, increment, sum or matmul would do with these operands, without doing it.");
}

}  // namespace

void bind_operations(nb::module_& module) {
  bind_explanation(module);
  const auto out = "out"_a = nb::none();
  const auto dtype = "dtype"_a = nb::none();
  const auto device = "device"_a = "auto";
  const auto overflow = "overflow"_a = "error";
  const auto method = "method"_a = "auto";

  module.def(
      "matmul",
      [](nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, Word device, Word overflow,
         Word method) {
        return multiply(a, b, single(out), options_from(dtype, device, overflow, method));
      },
      "a"_a.none(), "b"_a.none(), out, nb::kw_only(), dtype, device, overflow, method, matmul_doc);

  module.def(
      "add",
      [](nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, Word device, Word overflow,
         Word method) {
        Options options = options_from(dtype, device, overflow, method);
        return add_objects("add", a, b, single(out), options);
      },
      "a"_a.none(), "b"_a.none(), out, nb::kw_only(), dtype, device, overflow, method, add_doc);

  module.def(
      "increment",
      [](nb::handle a, nb::handle by, Word device, Word overflow, Word method) {
        Options options = options_from(nb::none(), device, overflow, method);
        return add_objects("increment", a, by, a, options);
      },
      "a"_a, "by"_a = 1, nb::kw_only(), device, overflow, method, increment_doc);

  module.def(
      "sum",
      [](nb::handle a, nb::handle axis, nb::handle dtype, nb::handle out, nb::handle keepdims,
         Word device, Word overflow, Word method) {
        return sum_object(a, axes_from(axis, static_cast<bool>(nb::bool_(keepdims))), single(out),
                          options_from(dtype, device, overflow, method));
      },
      "a"_a.none(), "axis"_a = nb::none(), dtype, out, "keepdims"_a = false, nb::kw_only(), device,
      overflow, method, sum_doc);

  bind_misuse(module, "matmul", "a, b, out, dtype, device, overflow, method");
  bind_misuse(module, "add", "a, b, out, dtype, device, overflow, method");
  bind_misuse(module, "increment", "a, by, device, overflow, method");
  bind_misuse(module, "sum", "a, axis, dtype, out, keepdims, device, overflow, method");
}

}  // namespace breakeven::python
