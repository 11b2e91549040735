#include <fmt/format.h>

#include <atomic>
#include <cstring>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "io/cells.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

/// It may follow a comment or a title. Missed, its entries would be read as a table.
size_t find_banner(std::string_view bytes) {
  return lowered(bytes.substr(0, 4096)).find("%matrixmarket");
}

struct Header {
  bool is_coordinate = false;
  bool is_pattern = false;
  bool is_unsigned = false;
  DType dtype = DType::int64;
  int mirror = 0;  ///< what an entry is multiplied by across the diagonal, if it appears there
  int64_t rows = 0;
  int64_t cols = 0;
  int64_t entries = 0;
  std::string_view body;
};

Header read_header(Content& content) {
  Lines lines(trimmed(content.bytes.substr(find_banner(content.bytes))));
  if (const size_t start = find_banner(content.bytes);
      start > 1 && trimmed(content.bytes.substr(0, start)).size() > 1)
    content.skip_comment(content.bytes.substr(0, start));
  std::string_view banner = lines.next().value_or("");
  take_cell(banner, ' ');
  const auto choose = [&](const char* what, std::initializer_list<std::string_view> words) {
    const std::string word = lowered(take_cell(banner, ' ').substr(0, 40));
    if (word == "complex") content.refuse("it holds complex numbers; only real numbers are read");
    const auto* found = std::ranges::find(words, word);
    if (found == words.end())
      content.refuse(fmt::format("Matrix Market has no {} {:?} that is read here", what, word));
    return found - words.begin();
  };
  Header header;
  choose("object", {"matrix"});
  header.is_coordinate = choose("format", {"array", "coordinate"}) == 1;
  const auto field = choose("field", {"pattern", "integer", "unsigned-integer", "real", "double"});
  header.is_pattern = field == 0;
  header.dtype = field >= 3 ? DType::float64 : DType::int64;
  header.is_unsigned = field == 2;
  header.mirror = std::array{
      0, 1, 1, -1}[choose("symmetry", {"general", "symmetric", "hermitian", "skew-symmetric"})];
  if (header.is_pattern && !header.is_coordinate)
    content.refuse("a pattern must be in the coordinate format");

  std::string_view sizes;
  while (sizes.empty() && !lines.rest().empty()) {
    const std::string_view line = lines.next().value_or("");
    sizes = content_of(line, {});
    if (trimmed(line.substr(sizes.size())).size() > 1)
      content.skip_comment(line.substr(sizes.size()));
  }
  const char* place = sizes.empty() ? content.bytes.end() : sizes.data();
  const char* wanted = header.is_coordinate ? "the size line must be 'rows cols entries'"
                                            : "the size line must be 'rows cols'";
  if (count_cells(sizes, ' ').filled != (header.is_coordinate ? 3 : 2))
    content.refuse(place, wanted);
  for (int64_t* size : {&header.rows, &header.cols, &header.entries}) {
    const Number number = Number::parse(
        size == &header.entries && !header.is_coordinate ? "0" : take_cell(sizes, ' '), '.');
    if (number.kind != Number::Kind::whole || number.whole < 0) content.refuse(place, wanted);
    *size = number.whole;
  }
  if (header.mirror != 0 && header.rows != header.cols)
    content.refuse(place, "a symmetric matrix must be square");
  header.body = lines.rest();
  return header;
}

template <class Value>
Value mirrored(const Content& content, Value value, int mirror) {
  if (std::is_integral_v<Value> && mirror < 0 && value == std::numeric_limits<Value>::min())
    content.refuse("an entry's negative is out of the range of int64");
  return mirror < 0 ? -value : value;
}

template <class Value>
Array read_array(Content& content, const Header& header) {
  const Body body(content, header.body, {}, Body::Count::values);
  const Int128 n = header.rows;
  const Int128 wanted = header.mirror == 0 ? n * header.cols : n * (n + header.mirror) / 2;
  if (wanted != body.values())
    content.refuse(fmt::format("its size line calls for {} values, but the file holds {}", wanted,
                               body.values()));
  if (header.mirror == 0) return body.read({header.rows, header.cols}, 0, header.dtype, true);

  const Array triangle = body.read({body.values()}, 0, header.dtype);
  if (triangle.dtype() == DType::uint64 && header.mirror < 0)
    content.refuse("an entry is out of the range of int64");
  Array matrix = content.allocate({header.rows, header.rows}, triangle.dtype());
  const auto* next = static_cast<const Value*>(triangle.view().data);
  auto* out = static_cast<Value*>(matrix.view().data);
  for (int64_t col = 0; col < header.rows; ++col) {
    out[col * header.rows + col] = header.mirror < 0 ? 0 : *next++;
    for (int64_t row = col + 1; row < header.rows; ++row, ++next) {
      out[row * header.rows + col] = *next;
      out[col * header.rows + row] = mirrored(content, *next, header.mirror);
    }
  }
  return matrix;
}

/// Threads parse a chunk each, and then each adds up the entries of its own rows in the file's
/// order. So duplicates give the same sum on any number of threads.
template <class Value>
class CoordinateReader {
 public:
  CoordinateReader(Content& content, const Header& header) : content_(content), header_(header) {}

  Array read() {
    if (header_.entries > std::ssize(header_.body) / 3)
      refuse_count("there is not room for them in the file");
    Array matrix = content_.allocate({header_.rows, header_.cols}, dtype_of<Value>());
    auto* out = matrix.data<Value>();
    parallel_ranges(element_count(matrix.shape()), 256 * kibibyte,
                    [&](int64_t first, int64_t last) { std::fill(out + first, out + last, 0); });

    const std::vector<std::string_view> chunks = chunks_of(header_.body);
    const int threads = threads_for(static_cast<double>(chunks.size()), 1);
    std::vector<Parsed> parsed(threads, {std::vector<std::vector<Entry>>(threads)});
    int64_t entries = 0;
    for (size_t first = 0; first < chunks.size(); first += threads) {
      content_.poll();
      parallel_team(threads, [&](int member) {
        parse(first + member < chunks.size() ? chunks[first + member] : "", parsed[member]);
      });
      for (const Parsed& each : parsed) {
        for (const std::string_view comment : each.comments) content_.skip_comment(comment);
        if (!each.fault.empty()) content_.refuse(each.place, each.fault);
        entries += each.entries;
      }
      parallel_team(threads, [&](int member) {
        for (const Parsed& each : parsed) add_up(each.by_owner[member], out);
      });
    }
    if (entries != header_.entries) refuse_count(fmt::format("the file holds {}", entries));
    return matrix;
  }

 private:
  struct Entry {
    int64_t place;
    Value value;
  };
  struct alignas(cache_line) Parsed {
    std::vector<std::vector<Entry>> by_owner;
    int64_t entries = 0;
    const char* place = nullptr;
    std::string fault;
    std::vector<std::string_view> comments;
  };

  [[noreturn]] void refuse_count(const std::string& cause) const {
    content_.refuse(fmt::format("its size line says {} entries, but {}", header_.entries, cause));
  }

  static std::string_view line_from(const char* at, const char* end) {
    return {at, std::find_if(at, end, [](char c) { return c == '\n' || c == '\r'; })};
  }

  /// Takes a number off a line, or notes why it cannot.
  template <class Wanted>
  static bool take(const char*& at, const char* end, Wanted& value, Parsed& parsed) {
    while (at != end && (*at == ' ' || *at == '\t')) ++at;
    if (const char* after = read_plain(at, end, '.', value);
        after == end || (after != nullptr && is_blank(*after))) {
      at = after;
      return true;
    }
    std::string_view rest = line_from(at, end);
    const std::string_view cell = take_cell(rest, ' ');
    const Number number = Number::parse(cell, '.');
    if (!number.is<Wanted>()) {
      parsed.place = at;
      parsed.fault = cell.empty() ? "the entry is cut short" : number.fault(cell);
      return false;
    }
    value = number.as<Wanted>();
    at = cell.end();
    return true;
  }

  void parse(std::string_view chunk, Parsed& parsed) const {
    for (std::vector<Entry>& entries : parsed.by_owner) entries.clear();
    const uint64_t owner_mask = std::bit_floor(parsed.by_owner.size()) - 1;
    const auto add = [&](int64_t row, int64_t col, Value value) {
      parsed.by_owner[row >> 3 & owner_mask].push_back({row * header_.cols + col, value});
    };
    parsed.entries = 0;
    parsed.comments.clear();
    const char* end = chunk.end();
    for (const char* at = chunk.data(); at != end;) {
      if (is_blank(*at)) {
        ++at;
        continue;
      }
      const char* start = at;
      if (*at == '%') {
        at = parsed.comments.emplace_back(line_from(at, end)).end();
        continue;
      }
      int64_t row = 0;
      int64_t col = 0;
      Value value = 1;
      if (!take(at, end, row, parsed) || !take(at, end, col, parsed) ||
          (!header_.is_pattern && !take(at, end, value, parsed)))
        return;
      const bool is_inside = row >= 1 && row <= header_.rows && col >= 1 && col <= header_.cols;
      if (!is_inside ||
          (at != end && *at != '\n' && !std::ranges::all_of(line_from(at, end), is_blank))) {
        parsed.place = is_inside ? at + 1 : start;
        parsed.fault = is_inside ? "the entry has too many values"
                                 : fmt::format("entry ({}, {}) lies outside 1..{} x 1..{}", row,
                                               col, header_.rows, header_.cols);
        return;
      }
      add(row - 1, col - 1, value);
      if (header_.mirror != 0 && row != col)
        add(col - 1, row - 1, mirrored(content_, value, header_.mirror));
      ++parsed.entries;
    }
  }

  void add_up(const std::vector<Entry>& entries, Value* out) const {
    for (const auto& [place, value] : entries) {
      if constexpr (!std::is_integral_v<Value>) {
        out[place] += value;
      } else if (__builtin_add_overflow(out[place], value, &out[place])) {
        content_.refuse(
            fmt::format("the duplicates of entry ({}, {}) add up to more than int64 holds",
                        place / header_.cols + 1, place % header_.cols + 1));
      }
    }
  }

  Content& content_;
  const Header& header_;
};

}  // namespace

bool is_matrix_market(std::string_view bytes) {
  return find_banner(bytes) != std::string_view::npos;
}

Array read_matrix_market(Content& content) {
  const Header header = read_header(content);
  const bool is_real = is_float(header.dtype);
  if (!header.is_coordinate)
    return is_real ? read_array<double>(content, header) : read_array<int64_t>(content, header);
  if (is_real) return CoordinateReader<double>(content, header).read();
  try {
    return CoordinateReader<int64_t>(content, header).read();
  } catch (const FileError&) {
    if (!header.is_unsigned || header.mirror < 0) throw;
    return CoordinateReader<uint64_t>(content, header).read();
  }
}

}  // namespace breakeven::io
