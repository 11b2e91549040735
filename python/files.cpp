#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <breakeven/files.hpp>

#include "bindings.hpp"
#include "call.hpp"
#include "cuda/gpu.hpp"
#include "io/numbers.hpp"

namespace breakeven::python {
namespace {

using namespace nb::literals;

nb::object load_array(const std::filesystem::path& path, std::optional<bool> size_line,
                      std::optional<bool> header, const std::optional<std::string>& decimal,
                      bool mmap) {
  ReadOptions options{size_line, header};
  if (decimal) options.decimal = io::parse_decimal(*decimal);
  options.maps = mmap;
  std::string note;
  options.note = [&](const std::string& text) { note = text; };
  const Array array = [&] {
    const nb::gil_scoped_release release;
    return load(path, options);
  }();
  if (!note.empty()) PySys_FormatStderr("%s\n", note.c_str());
  return to_numpy(array, array.view().strides != row_major_strides(array.shape()));
}

void save_array(const std::filesystem::path& path, nb::handle object) {
  const PyArray array = PyArray::input(object, "save");
  void* stream = array.stream();
  const nb::gil_scoped_release release;
  if (array.view().location.is_gpu()) cuda::open(array.view().location.gpu, stream);
  save(path, array.view());
}

constexpr const char* load_doc =
    R"(Reads text, CSV, TSV, .npy or Matrix Market, gzipped or not, whatever the file's name.

Whole numbers are int64, and any fraction makes the matrix float64. A title, a header row and a label
column are skipped, which is said on standard error. Where two readings are likely, the ValueError
names the flag that settles it; here those are `size_line`, `header` and `decimal` ("." or ",").

With `mmap`, a .npy file's pages are shared and not copied. Writing to the array leaves the file
alone, but overwriting the file in place, as numpy.save does, destroys the array.)";

constexpr const char* save_doc =
    R"(Writes .npy, .mtx, .csv, .tsv, or for any other name text with a size line; .gz packs it.

The file appears whole, or an existing one stays as it was.)";

}  // namespace

void bind_files(nb::module_& module) {
  module.def("load", &load_array, "path"_a, nb::kw_only(), "size_line"_a = nb::none(),
             "header"_a = nb::none(), "decimal"_a = nb::none(), "mmap"_a = false, load_doc);
  module.def("save", &save_array, "path"_a, "a"_a, save_doc);
}

}  // namespace breakeven::python
