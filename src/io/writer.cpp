#include "io/writer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "core/loop.hpp"
#include "core/matrix.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "io/content.hpp"
#include "io/gzip.hpp"
#include "io/numbers.hpp"

#include <atomic>
#include <charconv>
#include <utility>

namespace breakeven::io {
namespace {

using Kind = Format::Kind;
using Write = std::function<void(std::string_view)>;

constexpr int64_t chunk_elements = 1 << 15;
constexpr int longest_element = 32;

template <class Element>
char* put(char* at, Element element) {
  if constexpr (std::is_floating_point_v<Element>) {
    // Text is read as float64, so a float32 needs the digits of that.
    char* end = std::to_chars(at, at + longest_element, static_cast<double>(element)).ptr;
    // Without a point, a whole float would read back as an integer.
    if (std::isfinite(element) && element == std::trunc(element) && std::find(at, end, 'e') == end)
      end = std::copy_n(".0", 2, end);
    return end;
  } else {
    return std::to_chars(at, at + longest_element, value_of(element)).ptr;
  }
}

/// Threads each format a chunk, while one of them first writes out the round before.
void write_chunks(int64_t count, bool is_gzipped,
                  const std::function<char*(int64_t first, int64_t last, char* at)>& format,
                  const Write& write) {
  struct Slot {
    Buffer memory = allocate_host_scratch(chunk_elements * longest_element);
    std::string packed;
    std::string_view bytes;
  };
  const int64_t chunks = ceil_div(count, chunk_elements);
  const int threads = threads_for(static_cast<double>(chunks), 1);
  const int64_t round = lesser<int64_t>(chunks, 4 * threads);
  std::array<std::vector<Slot>, 2> slots{std::vector<Slot>(round),
                                         std::vector<Slot>(chunks > round ? round : 0)};
  const auto flush = [&](std::vector<Slot>& done) {
    for (Slot& slot : done) write(std::exchange(slot.bytes, {}));
  };
  for (int64_t start = 0; start < chunks; start += round) {
    std::atomic<int64_t> next = 0;
    parallel_team(threads, [&](int member) {
      if (member == 0) flush(slots[1]);
      for (int64_t i = 0; (i = next++) < lesser(round, chunks - start);) {
        Slot& slot = slots[0][i];
        auto* memory = static_cast<char*>(slot.memory.get());
        slot.bytes = {memory, format((start + i) * chunk_elements,
                                     lesser(count, (start + i + 1) * chunk_elements), memory)};
        if (is_gzipped) slot.bytes = slot.packed = gzipped(slot.bytes);
      }
    });
    std::swap(slots[0], slots[1]);
  }
  flush(slots[1]);
}

std::string npy_header(const ConstView& array, bool is_column_major) {
  const auto kind = static_cast<char>(traits_of(array.dtype).kind);
  std::string dictionary =
      fmt::format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': {}, }}",
                  size_of(array.dtype) == 1 ? "|" : "<", kind, size_of(array.dtype),
                  is_column_major ? "True" : "False", to_string(array.shape));
  constexpr int64_t prefix = 10;
  dictionary.resize(round_up(prefix + std::ssize(dictionary) + 1, 64) - prefix - 1, ' ');
  dictionary += '\n';
  return std::string(npy_magic) +
         std::string{1, 0, static_cast<char>(dictionary.size() & 0xff),
                     static_cast<char>(dictionary.size() >> 8)} +
         dictionary;
}

void write_npy(const ConstView& array, bool is_gzipped, const Write& write_head,
               const Write& write) {
  const bool is_column_major = array.strides != row_major_strides(array.shape) &&
                               array.strides == column_major_strides(array.shape);
  const Dims order = is_column_major ? array.strides : row_major_strides(array.shape);
  write_head(npy_header(array, is_column_major));
  if (array.strides == order && !is_gzipped)
    return write({static_cast<const char*>(array.data), static_cast<size_t>(byte_count(array))});
  const Loop<2> loop(array.shape, {&order, &array.strides});
  write_chunks(
      element_count(array.shape), is_gzipped,
      [&](int64_t first, int64_t last, char* at) {
        loop.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
          copy_run(advance(array.data, array.dtype, offsets[1]), array.dtype, loop.step(1), at,
                   array.dtype, 1, length);
          at += length * size_of(array.dtype);
        });
        return at;
      },
      write);
}

/// The place of a value to write with a plus sign, or -1. Without one, the first values of a table
/// could be read as a size, as the columns' names, or as one number with commas in it.
int64_t place_to_sign(const ConstMatrix& matrix, Kind kind) {
  const int64_t count = matrix.rows * matrix.cols;
  if (is_float(matrix.dtype) || (kind != Kind::csv && kind != Kind::tsv) || count < 2) return -1;
  const auto at = [&](int64_t place) {
    return load_as<double>(matrix.data, matrix.dtype,
                           place * (matrix.cols == 1 ? matrix.row_stride : matrix.col_stride));
  };
  const double first = at(0);
  const auto values = static_cast<double>(count);
  const bool is_size = kind == Kind::tsv;
  const bool are_names = is_year(static_cast<int64_t>(lesser(first, 1e9))) ||
                         (first == 0 && (matrix.cols == 1 || at(1) == 1));
  if (matrix.cols == 1)
    return first >= 0 && (are_names || first == values - 1 || first * first == values - 1 ||
                          first * at(1) == values - 2)
               ? 0
               : -1;
  const bool is_one_number =
      kind == Kind::csv && (matrix.cols == 2 || (matrix.cols <= 4 && at(1) >= 100 && at(1) < 1000));
  return at(1) >= 0 &&
                 (are_names || is_one_number ||
                  (is_size && (first * at(1) == values - 2 || (matrix.cols == 2 && at(1) == 2))))
             ? 1
             : -1;
}

void write_rows(const ConstMatrix& matrix, const Format& format, const Write& write) {
  const char between = std::array{' ', ',', '\t', '\n'}[static_cast<int>(format.kind)];
  const int64_t signed_place = place_to_sign(matrix, format.kind);
  const bool keeps_last_space = format.kind == Kind::text;
  write_chunks(
      matrix.rows * matrix.cols, format.is_gzipped,
      [&](int64_t first, int64_t last, char* start) {
        return visit(matrix.dtype, [=](auto tag) {
          char* at = start;
          for (int64_t place = first, row = first / matrix.cols, col = first % matrix.cols;
               place < last; ++place) {
            if (place == signed_place) *at++ = '+';
            at = put(at, *matrix.at<BE_TYPE(tag)>(row, col));
            *at++ = between;
            if (++col < matrix.cols) continue;
            if (keeps_last_space) ++at;
            at[-1] = '\n';
            col = 0;
            ++row;
          }
          return at;
        });
      },
      write);
}

}  // namespace

Format Format::of(const std::string& path) {
  const std::string name = lowered(path);
  Format format{.is_gzipped = name.ends_with(".gz")};
  const std::string extension =
      std::filesystem::path(name.substr(0, name.size() - (format.is_gzipped ? 3 : 0))).extension();
  for (const auto& [known, kind] : {std::pair{".csv", Kind::csv},
                                    {".tsv", Kind::tsv},
                                    {".mtx", Kind::matrix_market},
                                    {".npy", Kind::npy}}) {
    if (extension == known) format.kind = kind;
  }
  if (std::ranges::count(std::array{".xlsx", ".xls", ".ods", ".npz", ".mat", ".h5", ".parquet",
                                    ".json", ".zip", ".bz2", ".xz", ".zst"},
                         extension) > 0) {
    throw FileError(
        fmt::format("{}: {} is not written; use .txt, .csv, .tsv, .npy or .mtx, perhaps with .gz",
                    path, extension));
  }
  return format;
}

void Format::check(const Dims& shape) const {
  const bool has_no_size = kind == Kind::csv || kind == Kind::tsv;
  if ((kind != Kind::npy && shape.size() > 2) || (has_no_size && element_count(shape) == 0)) {
    throw FileError(
        fmt::format("an array of shape {} can be written only as .npy", to_string(shape)));
  }
}

void write_matrix(const ConstView& array, const Format& format, const Write& write) {
  format.check(array.shape);
  const Write write_head = [&](std::string_view head) {
    format.is_gzipped ? write(gzipped(head)) : write(head);
  };
  if (format.kind == Kind::npy) return write_npy(array, format.is_gzipped, write_head, write);
  ConstMatrix matrix{array.data, array.dtype, 1, 1, 0, 0};
  if (array.shape.size() == 1)
    matrix = {array.data, array.dtype, array.shape[0], 1, array.strides[0], 0};
  if (array.shape.size() == 2) matrix = matrix_of(array);
  if (format.kind == Kind::matrix_market) {
    write_head(fmt::format("%%MatrixMarket matrix array {} general\n{} {}\n",
                           is_float(array.dtype) ? "real" : "integer", matrix.rows, matrix.cols));
    matrix = matrix.transposed();
  } else if (format.kind == Kind::text && !array.shape.empty()) {
    write_head(fmt::format("{} {}\n", matrix.rows, matrix.cols));
    if (matrix.cols == 0 && matrix.rows < mebibyte) write_head(std::string(matrix.rows, '\n'));
  }
  write_rows(matrix,
             array.shape.empty() && format.kind == Kind::text ? Format{Kind::tsv, format.is_gzipped}
                                                              : format,
             write);
}

}  // namespace breakeven::io
