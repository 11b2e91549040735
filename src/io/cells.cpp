#include "io/cells.hpp"

#include <fmt/format.h>

#include <atomic>

#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

constexpr size_t none = std::string_view::npos;

int64_t count_words(std::string_view line) {
  int64_t words = line.empty() || is_blank(line[0]) ? 0 : 1;
  // In bytes at first, which the compiler counts many at a time.
  for (size_t first = 1; first < line.size(); first += 256) {
    uint8_t starts = 0;
    for (size_t i = first, last = lesser(first + 256, line.size()); i < last; ++i)
      starts += static_cast<int>(is_blank(line[i - 1])) & static_cast<int>(!is_blank(line[i]));
    words += starts;
  }
  return words;
}

/// A spreadsheet's errors, such as #N/A and #DIV/0!, are cells.
bool starts_comment(std::string_view text) {
  const size_t end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0", 1);
  const std::string_view word = text.substr(0, end);
  return word != "#N/A" && word != "#NV" &&
         !(word.size() > 3 && end != none && (text[end] == '!' || text[end] == '?'));
}

}  // namespace

std::string_view content_of(std::string_view line, char delimiter) {
  const auto* first =
      std::ranges::find_if_not(line, [&](char c) { return is_blank(c) || c == delimiter; });
  const std::string_view start(first, line.end());
  if (start.empty() || start.starts_with('%') || start.starts_with("//") ||
      (start[0] == '#' && starts_comment(start)))
    return line.substr(0, 0);
  const size_t mark = line.find('#');
  return mark != none && mark > 0 && is_blank(line[mark - 1]) &&
                 line.substr(mark).starts_with("# ") && line.find('"', mark) == none
             ? line.substr(0, mark)
             : line;
}

std::string_view take_cell(std::string_view& line, char delimiter) {
  size_t first = 0;
  while (first < line.size() && is_blank(line[first]) &&
         (delimiter == ' ' || line[first] != delimiter))
    ++first;
  size_t end = first;
  for (bool is_quoted = false;
       end < line.size() &&
       (is_quoted || (delimiter == ' ' ? !is_blank(line[end]) : line[end] != delimiter));
       ++end) {
    is_quoted = is_quoted != (line[end] == '"' && line[first] == '"');
  }
  const std::string_view cell = line.substr(first, end - first);
  line = end == line.size() ? std::string_view() : line.substr(end + 1);
  return cell;
}

int64_t count_cells(std::string_view line, char delimiter) {
  if (delimiter == ' ' && line.find('"') == none) return count_words(line);
  int64_t filled = 0;
  for (int64_t count = 1; line.data() != nullptr; ++count) {
    const std::string_view cell = take_cell(line, delimiter);
    if (delimiter == ' ' ? !cell.empty() : !bare(cell).empty()) filled = count;
  }
  return filled;
}

bool looks_grouped(std::string_view cell, char mark) {
  cell = bare(cell);
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const size_t place = cell.find(mark);
  return place >= 1 && place <= 3 && cell.size() == place + 4 && cell[0] != '0' &&
         cell.find_first_not_of("0123456789.,") == none;
}

void refuse_grouped(const Content& content, std::string_view cell, char mark) {
  content.refuse(cell.data(), fmt::format("in {:?} the {} could mark decimals or thousands; add "
                                          "--decimal {}, or save the file without thousands marks",
                                          bare(cell), mark == ',' ? "comma" : "point",
                                          mark == ',' ? "comma" : "point"));
}

/// The first cell that is not of the wanted type, or a row that has too many or too few.
struct Body::Stop {
  std::string_view cell;
  Number number;
  std::string_view odd_row;
  int64_t column = 0;

  explicit operator bool() const { return cell.data() != nullptr || !odd_row.empty(); }
};

int64_t Body::width_of(std::string_view line) const {
  return count_cells(line, dialect_.delimiter) - (dialect_.has_labels ? 1 : 0);
}

void Body::survey(Chunk& chunk, Count count) const {
  chunk.is_bare =
      dialect_.delimiter == ' ' && !dialect_.has_labels &&
      std::ranges::all_of("#%/\"", [&](char mark) { return chunk.text.find(mark) == none; });
  if (chunk.is_bare && count == Count::values) {
    chunk.values = count_words(chunk.text);
    return;
  }
  for (Lines lines(chunk.text); const auto whole = lines.next();) {
    const std::string_view line = content_of(*whole, dialect_.delimiter);
    if (line.empty()) {
      if (whole->starts_with("# name:")) chunk.other_variable = *whole;
      chunk.empty_rows +=
          dialect_.delimiter != ' ' && whole->starts_with(dialect_.delimiter) ? 1 : 0;
      continue;
    }
    const int64_t width = count == Count::rows ? width_ : width_of(line);
    if (width != width_ && chunk.odd_row.empty()) chunk.odd_row = line;
    chunk.values += width;
    ++chunk.rows;
  }
}

Body::Body(const Content& content, std::string_view text, const Dialect& dialect, Count count)
    : content_(content), dialect_(dialect) {
  for (Lines lines(text); const auto line = lines.next();) {
    if (content_of(*line, dialect.delimiter).empty()) continue;
    width_ = greater<int64_t>(1, width_of(content_of(*line, dialect.delimiter)));
    break;
  }
  for (const std::string_view part : chunks_of(text)) chunks_.push_back({part});
  parallel_ranges(std::ssize(chunks_), 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) survey(chunks_[i], count);
  });
  for (Chunk& chunk : chunks_) {
    if (!chunk.other_variable.empty())
      content.refuse(chunk.other_variable.data(),
                     "a second variable starts here; save one to a file");
    if (odd_row_.empty()) odd_row_ = chunk.odd_row;
    chunk.first_value = values_;
    values_ += chunk.values;
    rows_ += chunk.rows;
    empty_rows_ += chunk.empty_rows;
  }
}

void Body::refuse_odd_row() const {
  if (const size_t gap = odd_row_.find("\t\t"); gap != none && width_of(odd_row_) < width_)
    content_.refuse(&odd_row_[gap + 1], Number{Number::Kind::empty}.fault(""));
  std::string_view rest = odd_row_;
  for (int64_t i = dialect_.has_labels ? -1 : 0; i < width_ && rest.data() != nullptr; ++i)
    take_cell(rest, dialect_.delimiter);
  content_.refuse(rest.data() == nullptr ? odd_row_.end() : rest.data(),
                  fmt::format("this row has {} but the first has {}",
                              count_of(width_of(odd_row_), "value"), width_));
}

template <class Value>
Body::Stop Body::read_chunk(const Chunk& chunk, char decimal, int skipped, Value* out) const {
  const char delimiter = dialect_.delimiter;
  const bool is_free = delimiter == ' ';
  const char plain_decimal = delimiter == ',' ? '.' : decimal;
  int64_t place = chunk.first_value - skipped;
  const int64_t limit = place + chunk.values;
  Stop overflow;
  for (Lines lines(chunk.text); place < limit && !lines.rest().empty();) {
    const std::string_view line =
        chunk.is_bare ? chunk.text : content_of(lines.next().value_or(""), delimiter);
    if (line.empty()) continue;
    std::string_view rest = line;
    if (dialect_.has_labels) take_cell(rest, delimiter);
    const int64_t row_start = place;
    const int64_t row_end = is_free ? limit : place + width_;
    // Null once the line has no more cells.
    const char* at = rest.data();
    for (const char* end = line.end(); place < row_end && at != nullptr; ++place) {
      while (at != end && (is_free ? is_blank(*at) : *at == ' ')) ++at;
      if (is_free && at == end) break;
      Value value;
      const char* after = read_plain(at, end, plain_decimal, value);
      if (after == end ||
          (after != nullptr && (is_free ? is_blank(*after) : *after == delimiter))) {
        at = after == end ? nullptr : after + 1;
      } else {
        rest = {at, end};
        const std::string_view cell = take_cell(rest, delimiter);
        at = rest.data();
        const Number number = Number::parse(cell, decimal);
        const Stop stop{cell, number, {}, place - row_start + (dialect_.has_labels ? 2 : 1)};
        if (number.kind >
            (std::is_integral_v<Value> ? Number::Kind::long_whole : Number::Kind::real))
          return stop;
        // It is no fault if a float turns up later.
        if (std::is_integral_v<Value> && number.kind == Number::Kind::long_whole && !overflow)
          overflow = stop;
        value = number.as<Value>();
      }
      if (place >= 0) out[place] = value;
    }
    if (!is_free &&
        (place < row_end || (at != nullptr && count_cells({at, line.end()}, delimiter) > 0)))
      return {.odd_row = line};
    if (chunk.is_bare) break;
  }
  return overflow;
}

template <class Value>
Body::Stop Body::read_all(char decimal, int skipped, const View& out) const {
  std::vector<Stop> stops(chunks_.size());
  std::atomic<int64_t> next = 0;
  std::atomic<bool> has_stopped = false;
  const auto is_final = [](const Stop& stop) {
    return stop && stop.number.kind != Number::Kind::long_whole;
  };
  // Neighbouring chunks share pages of the result, so each thread takes several in a row.
  constexpr int64_t batch = 4;
  parallel_team(threads_for(static_cast<double>(chunks_.size()), batch / 2.0), [&](int) {
    for (int64_t first = 0;
         !has_stopped && (first = next.fetch_add(batch)) < std::ssize(chunks_);) {
      for (int64_t i = first; i < lesser(first + batch, std::ssize(chunks_)); ++i) {
        stops[i] = read_chunk(chunks_[i], decimal, skipped, static_cast<Value*>(out.data));
        if (is_final(stops[i])) has_stopped = true;
      }
    }
  });
  auto found = std::ranges::find_if(stops, is_final);
  if (found == stops.end())
    found = std::ranges::find_if(stops, [](const Stop& stop) { return static_cast<bool>(stop); });
  return found == stops.end() ? Stop{} : *found;
}

Array Body::read(const Dims& shape, int skipped, std::optional<DType> dtype,
                 bool is_column_major) const {
  const Array memory = content_.allocate(shape, DType::int64, is_column_major);
  View view = memory;
  view.dtype = dtype.value_or(DType::int64);
  char decimal = dialect_.decimal;
  const auto attempt = [&] {
    return view.dtype == DType::int64 ? read_all<int64_t>(decimal, skipped, view)
                                      : read_all<double>(decimal, skipped, view);
  };
  Stop stop = attempt();
  if (!dtype && stop.number.kind == Number::Kind::other && dialect_.is_decimal_open &&
      Number::parse(stop.cell, ',').is_numeric()) {
    if (looks_grouped(stop.cell, ',')) refuse_grouped(content_, stop.cell, ',');
    decimal = ',';
  }
  if (!dtype && (stop.number.kind == Number::Kind::real || decimal != dialect_.decimal)) {
    view.dtype = DType::float64;
    stop = attempt();
  }
  if (!stop.odd_row.empty()) {
    Body ragged = *this;
    ragged.odd_row_ = stop.odd_row;
    ragged.refuse_odd_row();
  }
  if (stop)
    content_.refuse(
        stop.cell.data(),
        stop.number.fault(stop.cell) +
            (dialect_.delimiter == ' ' ? "" : fmt::format(" (column {})", stop.column)));
  return {view, std::make_shared<Array>(memory)};
}

}  // namespace breakeven::io
