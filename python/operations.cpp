#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "bindings.hpp"
#include "call.hpp"
#include "ops/matmul.hpp"
#include "report/terminal.hpp"

namespace breakeven::python {
namespace {

using namespace nb::literals;
using Word = std::string_view;

nb::object multiply(nb::handle a_object, nb::handle b_object, nb::handle out_object,
                    Options options, const Overrides& overrides) {
  const PyArray a = PyArray::input(a_object, "matmul");
  const PyArray b = PyArray::input(b_object, "matmul");
  PyArray out = out_object.is_none()
                    ? PyArray::result(matmul_result(a.view(), b.view(), options), {{&a, &b}})
                    : PyArray::output(out_object, "matmul");
  {
    const Unlocked unlocked(options, {{&a, &b, &out}});
    matmul(a.view(), b.view(), out.view(), options, overrides);
  }
  return out.finish();
}

Explanation explain(Word operation, const nb::args& operands, nb::handle dtype, Word device,
                    Word overflow, Word method) {
  Options options = options_from(dtype, device, overflow, method);
  if (operation != "matmul")
    throw ValueError(fmt::format("explain: '{}' is not matmul", operation));
  if (operands.size() != 2) throw TypeError("explain: matmul takes two operands");
  const PyArray a = PyArray::input(operands[0], "matmul");
  const PyArray b = PyArray::input(operands[1], "matmul");
  const Unlocked unlocked(options, {{&a, &b}});
  return explain_matmul(a.view(), b.view(), options);
}

constexpr const char* matmul_doc = R"(The matrix product, by NumPy's rules for shapes and types.

Integers are exact: an entry that does not fit the result's type raises OverflowError, unless
`overflow="wrap"` asks for NumPy's bits. Floats keep the error bound of cuBLAS and OpenBLAS, which
`method="native"` forces. `dtype` is the result's type. `device` is "auto", "cpu", "gpu" or "gpu:N".
CuPy and PyTorch arrays are used where they lie, and give a result of their own kind.)";

}  // namespace

void bind_operations(nb::module_& module) {
  nb::class_<Explanation>(module, "Explanation", "Which device and scheme a call takes, and why.")
      .def_prop_ro("device", [](const Explanation& self) { return name_of(self.device); })
      .def_ro("device_reason", &Explanation::device_reason)
      .def_ro("cpu_seconds", &Explanation::cpu_seconds)
      .def_ro("gpu_seconds", &Explanation::gpu_seconds)
      .def_ro("scheme", &Explanation::scheme)
      .def_ro("scheme_reason", &Explanation::scheme_reason)
      .def_ro("int8_products", &Explanation::int8_products)
      .def_ro("tiles", &Explanation::tiles)
      .def_ro("scratch_bytes", &Explanation::scratch_bytes)
      .def("__repr__", [](const Explanation& self) { return report::to_text(self); });

  module.def(
      "matmul",
      [](nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, Word device, Word overflow,
         Word method) {
        return multiply(a, b, out, options_from(dtype, device, overflow, method), {});
      },
      "a"_a.none(), "b"_a.none(), nb::kw_only(), "out"_a = nb::none(), "dtype"_a = nb::none(),
      "device"_a = "auto", "overflow"_a = "error", "method"_a = "auto", matmul_doc);

  module.def("explain", &explain, "operation"_a, "operands"_a, "dtype"_a = nb::none(),
             "device"_a = "auto", "overflow"_a = "error", "method"_a = "auto",
             "What an operation would do with these operands, without doing it.");

  module.def(
      "_overruled_matmul",
      [](nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, Word device, Word overflow,
         std::optional<Word> scheme, std::optional<int64_t> scratch_limit, bool guard) {
        Explanation explanation;
        Options options = options_from(dtype, device, overflow, "auto");
        options.explanation = &explanation;
        Overrides overrides{.scratch_limit = scratch_limit, .guard = guard};
        if (scheme) overrides.scheme = parse_scheme(*scheme);
        const nb::object result = multiply(a, b, out, options, overrides);
        return nb::make_tuple(result, explanation);
      },
      "a"_a, "b"_a, nb::kw_only(), "out"_a = nb::none(), "dtype"_a = nb::none(),
      "device"_a = "auto", "overflow"_a = "error", "scheme"_a = nb::none(),
      "scratch_limit"_a = nb::none(), "guard"_a = true,
      "For tests and benchmarks: matmul with the planner overruled, and what it then did.");
}

}  // namespace breakeven::python
