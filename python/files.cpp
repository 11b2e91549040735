#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <breakeven/files.hpp>

#include "bindings.hpp"
#include "call.hpp"
#include "io/numbers.hpp"
#include "ops/hardware.hpp"

namespace breakeven::python {
namespace {

using namespace nb::literals;

nb::object load_array(const std::filesystem::path& path, std::optional<bool> size_line,
                      std::optional<bool> header, const std::optional<std::string>& decimal,
                      std::optional<bool> labels, const std::optional<std::string>& delimiter,
                      std::optional<bool> empty_rows, bool mmap) {
  ReadOptions options{.size_line = size_line,
                      .header = header,
                      .decimal = io::parse_mark("decimal", decimal.value_or("")),
                      .maps = mmap,
                      .labels = labels,
                      .delimiter = io::parse_mark("delimiter", delimiter.value_or("")),
                      .empty_rows = empty_rows,
                      .poll = signal_poll()};
  std::string note;
  options.note = [&](const std::string& text) { note = text; };
  const Array array = without_gil([&] { return load(path, options); });
  if (!note.empty()) PySys_FormatStderr("%s\n", note.c_str());
  return to_numpy(array, array.view().strides != row_major_strides(array.shape()));
}

void save_array(const std::filesystem::path& path, nb::handle object) {
  const PyArray array = PyArray::values(object, "save");
  void* stream = array.stream();
  const WithoutGil release;
  if (array.view().location.is_gpu()) hardware().open_gpu(array.view().location.gpu, stream);
  save(path, array.view(), signal_poll());
}

constexpr const char* load_doc =
    R"(Reads text, CSV, TSV, .npy or Matrix Market, gzipped or not, whatever the file's name.

Whole numbers are int64, and a fraction or a gap makes the matrix float64. Titles, a header row and
label columns are skipped, which is said on standard error. Where two readings remain, the ValueError
names the flag that settles it, which is a keyword here. `decimal` and `delimiter` are marks, such as
",", or their names; the others are True or False.

With `mmap`, a .npy file's pages are shared and not copied. Writing to the array leaves the file
alone, but overwriting the file in place, as numpy.save does, destroys the array.)";

constexpr const char* save_doc =
    R"(Writes .npy, .mtx, .csv, .tsv, or for any other name text with a size line; .gz packs it.

The file appears whole, or an existing one stays as it was.)";

}  // namespace

void bind_files(nb::module_& module) {
  module.def("load", &load_array, "path"_a, nb::kw_only(), "size_line"_a = nb::none(),
             "header"_a = nb::none(), "decimal"_a = nb::none(), "labels"_a = nb::none(),
             "delimiter"_a = nb::none(), "empty_rows"_a = nb::none(), "mmap"_a = false, load_doc);
  module.def("save", &save_array, "path"_a, "a"_a, save_doc);
}

}  // namespace breakeven::python
