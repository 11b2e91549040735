// A libFuzzer target for one reader, which BREAKEVEN_FUZZ_TARGET names. tools/fuzz.sh builds them.
#include <cmath>
#include <cstdlib>

#include "core/shape.hpp"
#include "core/visit.hpp"
#include "io/content.hpp"

#include "io/writer.hpp"

#ifndef BREAKEVEN_FUZZ_TARGET
#define BREAKEVEN_FUZZ_TARGET "text"
#endif

namespace breakeven::io {
namespace {

Array read_all(std::string bytes, const ReadOptions& options) {
  Content content{.options = options};
  content.replace_with(std::move(bytes));
  return read_matrix(content);
}

/// What is read must be written, and read again with the same values.
void check_round_trip(const Array& array, Format format) {
  const int64_t count = element_count(array.shape());
  if (count == 0 || count > 4096 || array.shape().size() != 2) return;
  std::string bytes;
  write_matrix(array, format, [&](std::string_view part) { bytes += part; });
  const Array again = read_all(bytes, {});
  if (again.shape() != array.shape()) std::abort();
  for (int64_t i = 0; i < count; ++i) {
    const auto at = [&](const View& view) {
      return load_as<long double>(view.data, view.dtype,
                                  offset_of(unravel(i, view.shape), view.strides));
    };
    if (at(array) != at(again) && !std::isnan(at(array))) std::abort();
  }
}

void fuzz(std::string_view target, uint8_t choices, std::string bytes) {
  ReadOptions options{.is_strict = (choices & 7) == 7, .max_bytes = 4 * mebibyte};
  if ((choices & 7) == 1 || (choices & 7) == 2) options.size_line = (choices & 1) != 0;
  if ((choices & 7) == 3 || (choices & 7) == 4) options.header = (choices & 1) != 0;
  if ((choices & 7) == 5 || (choices & 7) == 6) options.decimal = (choices & 1) != 0 ? '.' : ',';
  if (choices >> 6 == 3) options.labels = options.empty_rows = (choices & 8) != 0;
  if (target == "npy") bytes.insert(0, npy_magic);
  if (target == "market") bytes.insert(0, "%%MatrixMarket matrix ");
  if (target == "gzip") bytes.insert(0, "\x1F\x8B");
  Array array;
  try {
    array = read_all(bytes, options);
  } catch (const FileError&) {
    return;
  } catch (const MemoryError&) {
    return;
  }
  check_round_trip(array, {static_cast<Format::Kind>((choices >> 3) % 5)});
}

}  // namespace
}  // namespace breakeven::io

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size > 0) breakeven::io::fuzz(BREAKEVEN_FUZZ_TARGET, data[0], {data + 1, data + size});
  return 0;
}
