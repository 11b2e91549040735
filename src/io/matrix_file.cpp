#include <fmt/ranges.h>

#include <breakeven/operations.hpp>

#include "core/shape.hpp"
#include "io/content.hpp"
#include "io/files.hpp"
#include "io/writer.hpp"

namespace breakeven {

Array load(const std::string& path, const ReadOptions& options) {
  io::Content content{.name = path == "-" ? "standard input" : path, .options = options};
  content.owner = io::map_file(path, content.bytes);
  content.is_mapped = content.owner != nullptr;
  if (!content.is_mapped) content.replace_with(io::read_file(path));
  Array array = io::read_matrix(content);
  if (options.note && !content.skipped.empty())
    options.note(fmt::format("{}: skipped {}", content.name, fmt::join(content.skipped, ", ")));
  return array;
}

void save(const std::string& path, const ConstView& array) {
  check_view(array, "save", "the array");
  const io::Format format = io::Format::of(path);
  format.check(array.shape);
  if (array.location.is_gpu()) {
    const Array near(array.shape, array.dtype);
    copy(array, near);
    return save(path, near);
  }
  io::OutputFile file(path);
  io::write_matrix(array, format, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace breakeven
