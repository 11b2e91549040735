#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "gil.hpp"
#include "report/terminal.hpp"

namespace breakeven::python {

namespace nb = nanobind;

void bind_devices(nb::module_& module) {
  nb::class_<CpuInfo>(module, "CpuInfo")
      .def_ro("name", &CpuInfo::name)
      .def_ro("cores", &CpuInfo::cores)
      .def_ro("threads", &CpuInfo::threads)
      .def_ro("vector_instructions", &CpuInfo::vector_instructions)
      .def_ro("matrix_instructions", &CpuInfo::matrix_instructions)
      .def_ro("memory_bytes", &CpuInfo::memory_bytes);

  nb::class_<GpuInfo>(module, "GpuInfo")
      .def_ro("index", &GpuInfo::index)
      .def_ro("name", &GpuInfo::name)
      .def_prop_ro("compute_capability",
                   [](const GpuInfo& gpu) {
                     return nb::make_tuple(gpu.capability_major, gpu.capability_minor);
                   })
      .def_ro("multiprocessors", &GpuInfo::multiprocessors)
      .def_ro("cuda_cores", &GpuInfo::cuda_cores)
      .def_ro("memory_bytes", &GpuInfo::memory_bytes)
      .def_ro("peak_bytes_per_second", &GpuInfo::peak_bytes_per_second)
      .def_ro("max_threads_per_block", &GpuInfo::max_threads_per_block)
      .def_ro("max_block", &GpuInfo::max_block)
      .def_ro("max_grid", &GpuInfo::max_grid)
      .def_ro("max_shared_bytes_per_block", &GpuInfo::max_shared_bytes_per_block)
      .def_ro("problem", &GpuInfo::problem);

  nb::class_<Machine>(module, "Machine")
      .def_ro("cpu", &Machine::cpu)
      .def_ro("gpus", &Machine::gpus)
      .def_ro("no_gpu_reason", &Machine::no_gpu_reason)
      .def("__repr__", [](const Machine& machine) { return report::to_text(machine); });

  module.def(
      "devices", [] { return without_gil(devices); },
      "Describe the CPU and each GPU. With no usable GPU, `no_gpu_reason` says why.");
  module.def(
      "pinned_empty",
      [](nb::handle shape, nb::handle dtype) {
        const Dims extents = dims_from(shape);
        const DType type = dtype_from(dtype);
        return to_numpy(without_gil([&] { return Array::pinned(extents, type); }));
      },
      nb::arg("shape"), nb::arg("dtype") = "float64",
      "As numpy.empty, in page-locked memory, which crosses the link at full speed.\n\n"
      "Locking takes about 0.6 s for each GiB, so reuse the array. With no GPU it is ordinary "
      "memory.");
  module.def("release_memory", &release_memory, nb::call_guard<WithoutGil>(),
             "Give back the scratch memory kept between calls, on the host and on every GPU.");
}

}  // namespace breakeven::python
