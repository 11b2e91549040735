#include <fmt/ranges.h>

#include <breakeven/operations.hpp>

#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/units.hpp"
#include "io/content.hpp"
#include "io/writer.hpp"

namespace breakeven {

Array load(const std::string& path, const ReadOptions& options) {
  io::Content content{.name = path == "-" ? "standard input" : path, .options = options};
  content.owner = map_file(path, content.bytes, true);
  if (content.owner ? content.bytes.starts_with(io::npy_magic) : options.maps) {
    // The array will keep these bytes, long after writers have lost patience.
    content.owner = options.maps ? map_file(path, content.bytes, false) : nullptr;
    if (content.owner && !content.bytes.starts_with(io::npy_magic)) content.owner = nullptr;
  }
  if (!content.owner) content.owner = copy_file(path, content.bytes, options.poll);
  Array array = io::read_matrix(content);
  std::vector<std::string>& skipped = content.skipped;
  if (content.has_money) skipped.emplace_back("currency signs");
  if (const int64_t comments =
          options.is_lossless ? content.comments : content.comments_with_digits;
      comments > 0)
    skipped.push_back(count_of(comments, "comment"));
  if (options.is_lossless && !skipped.empty())
    content.refuse(fmt::format("writing the result over it would lose {}; name another output",
                               fmt::join(skipped, ", ")));
  std::vector<std::string> notes;
  if (!skipped.empty()) notes.push_back(fmt::format("skipped {}", fmt::join(skipped, ", ")));
  if (content.has_gaps) notes.emplace_back("read empty cells as NaN");
  if (options.note && !notes.empty())
    options.note(fmt::format("{}: {}", content.name, fmt::join(notes, "; ")));
  return array;
}

void save(const std::string& path, const ConstView& array, const std::function<void()>& poll) {
  check_view(array, "save", "the array");
  const io::Format format = io::Format::of(path);
  format.check(array.shape);
  if (array.location.is_gpu()) {
    const Array near(array.shape, array.dtype);
    copy(array, near);
    return save(path, near, poll);
  }
  OutputFile file(path, poll);
  io::write_matrix(array, format, [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

}  // namespace breakeven
