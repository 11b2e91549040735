// The Python module `stand_in_hardware`, for tests and benchmarks. It is not shipped.
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <breakeven/operations.hpp>

#include "call.hpp"
#include "hardware/simulated_gpu.hpp"
#include "hardware/steering.hpp"
#include "tune/search/search.hpp"

namespace breakeven::python {
namespace {

using namespace nb::literals;
using Word = const std::string&;

simulated::Machine& simulation() {
  static auto* const machine = new simulated::Machine;  // pinned arrays may outlive the module
  return *machine;
}

nb::tuple steered_matmul(nb::handle a, nb::handle b, nb::handle out, nb::handle dtype, Word device,
                         Word overflow, Word scheme, Word kernel, Word without,
                         std::optional<int64_t> scratch_limit,
                         std::optional<int64_t> least_strassen_half, bool guesses, bool guard,
                         bool explains) {
  Explanation explanation;
  Options options = options_from(dtype, device, overflow, "auto");
  if (explains) options.explanation = &explanation;
  const Steered steered(
      {scheme, kernel, without, scratch_limit, least_strassen_half, guesses, guard});
  const nb::object result = multiply(a, b, out, options);
  return nb::make_tuple(result, explanation);
}

std::vector<std::string> kernel_names(Word device) {
  std::vector<std::string> names;
  for (const ProductKernel& row :
       hardware().rates(parse_device(device).value()).architecture->kernels)
    names.emplace_back(row.name);
  return names;
}

int replay_search(const std::vector<std::vector<double>>& points,
                  const std::vector<double>& seconds, double goal, uint64_t seed) {
  tuning::Search search(points, seed);
  for (int tried = 1;; ++tried) {
    const int point = search.suggest(1).at(0);
    if (seconds.at(point) > 0 && seconds[point] <= goal) return tried;
    search.tell(point, seconds[point] > 0 ? std::optional(seconds[point]) : std::nullopt);
  }
}

}  // namespace

NB_MODULE(stand_in_hardware, module) {  // NOLINT: nanobind's macro
  nb::module_::import_("breakeven");
  import_numpy();
  module.def(
      "simulate", [](bool is_on) { use_hardware(is_on ? &simulation() : nullptr); },
      "Replaces this machine's GPUs by two in host memory, or brings them back.");
  module.def("steered_matmul", &steered_matmul, "a"_a, "b"_a, nb::kw_only(), "out"_a = nb::none(),
             "dtype"_a = nb::none(), "device"_a = "auto", "overflow"_a = "error", "scheme"_a = "",
             "kernel"_a = "", "without"_a = "", "scratch_limit"_a = nb::none(),
             "least_strassen_half"_a = nb::none(), "guesses"_a = false, "guard"_a = true,
             "explains"_a = true,
             "The product, and what ran. steering.hpp describes the keywords.");
  module.def("kernel_names", &kernel_names, "Of a device's table for products.");
  module.def("replay_search", &replay_search, nb::call_guard<nb::gil_scoped_release>(),
             "How many settings are tried until one is within `goal`. A time of 0 is a failure.");
}

}  // namespace breakeven::python
