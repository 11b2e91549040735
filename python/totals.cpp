// For breakeven.dask. Totals are a uint64 array with one more axis, along which their words lie.
#include "ops/totals.hpp"

#include <nanobind/stl/string.h>

#include "bindings.hpp"
#include "call.hpp"
#include "core/shape.hpp"

namespace breakeven::python {
namespace {

PyArray on_host(nb::handle object) {
  PyArray array = PyArray::input(object, "breakeven.dask");
  if (array.view().location.is_gpu()) throw TypeError("breakeven.dask takes chunks in host memory");
  return array;
}

Totals totals_of(const PyArray& array) {
  const View& words = array.view();
  const bool has_words =
      words.dtype == DType::uint64 && !words.shape.empty() && words.shape.back() == max_words;
  if (!has_words || words.strides != row_major_strides(words.shape))
    throw TypeError("these are not totals");
  return {static_cast<Accumulator*>(words.data), {words.shape.begin(), words.shape.end() - 1}};
}

/// Binds add(totals, arrays...), without Python's lock.
template <class... Handles>
auto adding(const auto& add) {
  return [add](nb::handle totals, Handles... objects) {
    const std::array arrays{on_host(totals), on_host(objects)...};
    const WithoutGil release;
    with_ample_stack([&] { add(totals_of(arrays[0]), std::span(arrays).subspan(1)); });
  };
}

}  // namespace

void bind_totals(nb::module_& module) {
  using Handle = nb::handle;
  module.attr("_WORDS") = max_words;
  module.def("_add_values", adding<Handle>([](const Totals& totals, auto more) {
               add_values(totals, more[0].view());
             }));
  module.def("_add_totals", adding<Handle>([](const Totals& totals, auto more) {
               add_totals(totals, totals_of(more[0]));
             }));
  module.def("_add_product", adding<Handle, Handle>([](const Totals& totals, auto more) {
               add_product(totals, more[0].view(), more[1].view());
             }));
  module.def("_add_sums", [](Handle totals, Handle terms, Handle axis) {
    adding<Handle>([axes = axes_from(axis, false)](const Totals& own, auto more) {
      add_sums(own, more[0].view(), axes, {});
    })(totals, terms);
  });
  module.def("_narrow", [](Handle totals, Handle dtype, const std::string& operation, Handle origin,
                           bool is_whole) {
    return to_numpy(narrow(totals_of(on_host(totals)), dtype_from(dtype), operation.c_str(),
                           dims_from(origin), is_whole));
  });
  module.def("_compensated_sums", [](Handle terms, int summed) {
    const PyArray array = on_host(terms);
    return to_numpy(without_gil([&] { return compensated_sums(array.view(), summed); }));
  });
}

}  // namespace breakeven::python
