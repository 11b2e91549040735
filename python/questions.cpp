#include "measure/questions.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <breakeven/questions.hpp>
#include "bindings.hpp"
#include "call.hpp"
#include "report/html.hpp"

namespace breakeven::python {
namespace {

using Word = std::string_view;

void run_numpy(const Call& call, const View& out, int calls) {
  const WithGil lock;
  const nb::handle numpy = PyImport_AddModule("numpy");
  const nb::object first = borrowed_numpy(call.arrays[0]);
  const nb::object result = borrowed_numpy(out);
  if (is_reduction(call.op))
    return void(
        call_method(numpy, traits_of(call.op).numpy_name, first, nb::none(), nb::none(), result));
  const nb::object second = traits_of(call.op).takes_number
                                ? call_method(borrowed_numpy(call.by.view()), "item")
                                : borrowed_numpy(call.arrays[1]);
  while (calls-- > 0) call_method(numpy, traits_of(call.op).numpy_name, first, second, result);
}

const Guest& numpy_guest() {
  static const Guest guest{"NumPy", run_numpy};
  return guest;
}

/// Binds answer(question, setup, std::move(more)...) as a function of an operation's name and
/// operands.
template <class... More>
auto asking(Report (*answer)(const Operation&, const Setup&, More...)) {
  return [answer](const Setup& setup, Word op, const nb::tuple& operands, Word size,
                  nb::handle dtype, Word overflow, More... more) {
    const Options options = options_from(dtype, "auto", overflow, "auto");
    std::optional<PyCall> given;
    if (!operands.empty()) given.emplace(parse_op(op), operands, nb::none(), options);
    const Operation question{
        given ? given->ordered() : Call{.op = parse_op(op), .options = options}, Size::parse(size),
        numpy_guest()};
    return without_gil([&] { return answer(question, setup, std::move(more)...); });
  };
}

Report streams(const Operation& question, const Setup& setup, std::vector<int> counts,
               std::optional<Word> wait) {
  measure::StreamChoices choices{std::move(counts)};
  if (wait) choices.wait = measure::parse_wait(*wait);
  return measure::streams(question, setup, choices);
}

/// Takes the fields of a request from a dict, and keeps its arrays alive while `answer` runs.
Report ask_about_kernel(Word question, const Setup& setup, const nb::dict& fields) {
  KernelFile request{.size = Size::parse(nb::cast<Word>(fields["size"]))};
  const auto read = [&](const char* name, auto& field) {
    field = nb::cast<std::decay_t<decltype(field)>>(fields[name]);
  };
  read("path", request.path);
  read("text", request.text);
  read("kernel", request.kernel);
  read("cpu", request.cpu);
  read("args", request.args);
  read("expects", request.expects);
  read("params", request.params);
  read("where", request.wheres);
  read("block", request.blocks);
  read("grid", request.grids);
  read("shared", request.shared);
  read("include", request.include_folders);
  read("define", request.defines);
  read("timeout", request.timeout);
  read("tolerance", request.tolerance);
  std::vector<PyArray> arrays;
  for (const auto& [name, values] :
       {std::pair("given", &request.given), std::pair("expected", &request.expected)}) {
    for (const nb::handle pair : fields[name]) {
      const PyArray& array = arrays.emplace_back(PyArray::values(pair[1], "tune"));
      if (array.view().location.is_gpu())
        throw TypeError("a kernel runs in another process, so its arrays must lie on the host");
      values->push_back({nb::cast<std::string>(pair[0]), array.view()});
    }
  }
  return without_gil([&] {
    if (question == "list") return list_kernels(request);
    return question == "tune" ? tune(request, setup) : compare(request, setup);
  });
}

}  // namespace

void bind_questions(nb::module_& module) {
  nb::class_<Setup>(module, "_Setup")
      .def("__init__",
           [](Setup* self, Word device, std::string profile, std::optional<double> budget) {
             new (self) Setup{parse_device(device), std::move(profile), budget,
                              [poll = signal_poll()](const std::string&, double) { poll(); },
                              [](const std::string& sentence) {
                                const WithGil lock;
                                PySys_FormatStderr("%s\n", sentence.c_str());
                              }};
           });
  nb::class_<Report>(module, "_Report")
      .def("text", &Report::text)
      .def("json", &Report::json)
      .def("save", &Report::save)
      .def("html_tables", &report::to_html_tables);
  module.def("_ask_about_kernel", &ask_about_kernel);
  module.def("_is_op", &is_op);
  module.def("_compare", asking<>(+[](const Operation& what, const Setup& setup) {
               return compare(what, setup);
             }),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("_tune",
             asking<>(+[](const Operation& what, const Setup& setup) { return tune(what, setup); }),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("_streams", asking(streams), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("_experiments", [](const Setup& setup, int number) {
    return without_gil([&] { return measure::experiments(setup, number, numpy_guest()); });
  });
}

}  // namespace breakeven::python
