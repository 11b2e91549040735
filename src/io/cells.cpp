#include "io/cells.hpp"

#include <fmt/format.h>

#include <atomic>
#include <map>

#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

constexpr size_t none = std::string_view::npos;
constexpr char unknown_mark = 0;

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

/// A line that starts as a comment does is a row all the same, if it has a row's shape and starts
/// with a label or a spreadsheet's error.
bool is_marked_row(std::string_view line, const Dialect& dialect) {
  const auto [filled, total] = count_cells(line, dialect.delimiter);
  const std::string_view first = trimmed(take_cell(line, dialect.delimiter));
  if (is_sheet_error(first) && !first.ends_with('#')) return true;
  if (dialect.width != Dialect::any_width && (filled > dialect.width || total < dialect.width))
    return false;
  if (dialect.labels == 0)
    return is_sheet_error(first) && (dialect.width != Dialect::any_width || filled > 1);
  if (filled == 1) return total > 1;
  while (line.data() != nullptr) {
    if (is_number(take_cell(line, dialect.delimiter), dialect.delimiter))
      return dialect.width != Dialect::any_width || first.size() > 1;
  }
  return false;
}

}  // namespace

std::string_view content_of(std::string_view line, const Dialect& dialect) {
  const char delimiter = dialect.delimiter;
  const std::string_view start(
      std::ranges::find_if_not(line, [&](char c) { return is_blank(c) || c == delimiter; }),
      line.end());
  if (start.empty())
    return dialect.keeps_empty_rows && line.find(delimiter) != none ? line : line.substr(0, 0);
  if (start[0] == '%' || start[0] == '#' || start.starts_with("//")) {
    // After a delimiter it is a cell.
    const bool is_first =
        delimiter == ' ' || std::find(line.begin(), start.begin(), delimiter) == start.begin();
    if (is_first && !is_marked_row(line, dialect)) return line.substr(0, 0);
  }
  size_t mark = line.find('#', 1);
  if (mark == none) return line;
  if (delimiter != '\n') mark = line.find('#', line.find(delimiter, start.data() - line.data()));
  return mark != none && is_blank(line[mark - 1]) && line.substr(mark).starts_with("# ") &&
                 line.find('"', mark) == none
             ? line.substr(0, mark)
             : line;
}

std::string_view take_cell(std::string_view& line, char delimiter) {
  const auto ends_cell = [&](char c) { return delimiter == ' ' ? is_blank(c) : c == delimiter; };
  size_t first = 0;
  while (first < line.size() && is_blank(line[first]) &&
         (delimiter == ' ' || line[first] != delimiter))
    ++first;
  size_t end = first;
  if (end < line.size() && line[end] == '"') end += closing_quote(line.substr(end)).value_or(0);
  while (end < line.size() && !ends_cell(line[end])) ++end;
  const std::string_view cell = line.substr(first, end - first);
  line = end == line.size() ? std::string_view() : line.substr(end + 1);
  return cell;
}

Width count_cells(std::string_view line, char delimiter) {
  if (line.find('"') == none) {
    const int64_t total =
        delimiter == ' ' ? count_words(line) : 1 + std::ranges::count(line, delimiter);
    const size_t end = line.find_last_not_of(std::string{' ', '\t', delimiter}) + 1;
    return {end == 0
                ? 0
                : total - (delimiter == ' ' ? 0 : std::ranges::count(line.substr(end), delimiter)),
            total};
  }
  Width width;
  while (line.data() != nullptr) {
    const std::string_view cell = take_cell(line, delimiter);
    width.total += delimiter != ' ' || !cell.empty() ? 1 : 0;
    if (delimiter == ' ' || !bare(cell).empty()) width.filled = width.total;
  }
  return width;
}

/// The first cell that is not of the wanted type, or a row that has too many or too few.
struct Body::Stop {
  std::string_view cell;
  Number number;
  std::string_view row;
  int64_t column = 0;  ///< 0 where the row is at fault

  explicit operator bool() const { return row.data() != nullptr; }
};

void Body::survey(Chunk& chunk, Count count) const {
  chunk.is_bare =
      dialect_.delimiter == ' ' && dialect_.labels == 0 &&
      std::ranges::all_of("#%/\"", [&](char mark) { return chunk.text.find(mark) == none; });
  if (chunk.is_bare && count == Count::values) {
    chunk.values = count_words(chunk.text);
    return;
  }
  for (Lines lines(chunk.text); const auto whole = lines.next();) {
    const std::string_view line = content_of(*whole, dialect_);
    if (line.size() < whole->size()) {
      const std::string_view rest = whole->substr(line.size());
      if (rest.find_first_of("#%/") != none)
        chunk.comments.push_back(rest);
      else
        chunk.empty_rows +=
            dialect_.delimiter != ' ' && count_cells(rest, dialect_.delimiter).total >=
                                             greater<int64_t>(dialect_.width, 2)
                ? 1
                : 0;
    }
    if (line.empty()) continue;
    const int64_t width = count == Count::rows
                              ? width_
                              : count_cells(line, dialect_.delimiter).total - dialect_.labels;
    if (width != width_ && chunk.odd_row.empty() && (dialect_.delimiter == ' ' || width < width_))
      chunk.odd_row = line;
    chunk.values += width;
    ++chunk.rows;
  }
}

Body::Body(Content& content, std::string_view text, const Dialect& dialect, Count count)
    : content_(content), dialect_(dialect), whole_{text}, width_(dialect.width - dialect.labels) {
  for (const std::string_view part : chunks_of(text)) chunks_.push_back({part});
  parallel_ranges(std::ssize(chunks_), 1, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) survey(chunks_[i], count);
  });
  for (Chunk& chunk : chunks_) {
    for (const std::string_view comment : chunk.comments) content.skip_comment(comment);
    if (whole_.odd_row.empty()) whole_.odd_row = chunk.odd_row;
    chunk.first_value = std::exchange(whole_.values, whole_.values + chunk.values);
    whole_.rows += chunk.rows;
    whole_.empty_rows += chunk.empty_rows;
  }
}

void Body::refuse_odd_row(std::string_view row) const {
  if (row.empty()) row = whole_.odd_row;
  std::string_view rest = row;
  for (int64_t i = 0; i < dialect_.width && rest.data() != nullptr; ++i)
    take_cell(rest, dialect_.delimiter);
  const int64_t values =
      greater<int64_t>(0, count_cells(row, dialect_.delimiter).filled - dialect_.labels);
  content_.refuse(
      rest.data() == nullptr ? row.end() : rest.data(),
      fmt::format("this row has {} but the first has {}", count_of(values, "value"), width_));
}

/// The first cell that reads with only one mark settles it. 1,234 and 1.234 read with both.
char Body::find_decimal(const Stop& first) const {
  const char delimiter = dialect_.delimiter;
  const char usual = delimiter == ';' ? ',' : '.';
  const auto has = [](std::string_view text, char mark) { return text.find(mark) != none; };
  if (delimiter == ',' && !has({first.row.data(), whole_.text.end()}, '"')) return '.';
  std::string_view doubtful;
  std::map<int64_t, std::array<bool, 2>> columns;  // whether each has plain and doubtful numbers
  // Far into the file, the rows before the first stop need not be seen to have been plain.
  const bool is_late = first.row.data() - whole_.text.data() > mebibyte;
  Lines lines({is_late ? first.row.data() : whole_.text.data(), whole_.text.end()});
  for (int doubts = 0; doubts < 4096 && !lines.rest().empty();) {
    std::string_view line = content_of(lines.next().value_or(""), dialect_);
    for (int64_t column = 0; !line.empty(); ++column) {
      const std::string_view cell = bare(take_cell(line, delimiter));
      if (column < dialect_.labels) continue;
      if (cell.find_first_of(".,") == none) {
        if (column < 64 && has_digit(cell) && !has(cell, 'e')) columns[column][0] = true;
        continue;
      }
      const bool takes_comma = Number::parse_formatted(cell, ',', delimiter).is_numeric();
      if (!takes_comma || !Number::parse_formatted(cell, '.', delimiter).is_numeric())
        return takes_comma ? ',' : '.';
      const bool is_dollars = has(cell, '$') || cell.find("£") != none || cell.find("¥") != none;
      if (has(cell, '.') ? delimiter == ',' || delimiter == ' ' : is_dollars) return '.';
      if (doubtful.empty() || (has(doubtful, usual) && !has(cell, usual))) doubtful = cell;
      columns[column][1] = true;
      ++doubts;
    }
  }
  const auto is_mixed = [&](const auto& column) {
    return column.second[1] && (column.second[0] || is_late);
  };
  if (doubtful.empty() || (has(doubtful, usual) && std::ranges::none_of(columns, is_mixed)))
    return doubtful.empty() ? '.' : usual;
  const auto [own, other] =
      has(doubtful, ',') ? std::pair("comma", "point") : std::pair("point", "comma");
  content_.refuse(doubtful.data(), fmt::format("in {0:?} the {1} could mark decimals or thousands; "
                                               "add --decimal {1} for decimals, or --decimal {2}",
                                               doubtful, own, other));
}

template <class Value>
Body::Stop Body::read_chunk(const Chunk& chunk, char decimal, int skipped, Value* out) const {
  const char delimiter = dialect_.delimiter;
  const bool is_free = delimiter == ' ';
  const char plain_decimal = delimiter == ',' || decimal == unknown_mark ? '.' : decimal;
  int64_t place = chunk.first_value - skipped;
  const int64_t limit = place + chunk.values;
  Stop overflow;
  for (Lines lines(chunk.text); place < limit && !lines.rest().empty();) {
    const std::string_view line =
        chunk.is_bare ? chunk.text : content_of(lines.next().value_or(""), dialect_);
    if (line.empty()) continue;
    std::string_view rest = line;
    for (int64_t i = 0; i < dialect_.labels; ++i) take_cell(rest, delimiter);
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
        Number number = dialect_.width == 0 ? Number::parse(cell, '.')
                                            : Number::parse_formatted(cell, decimal, delimiter);
        if (number.is_gap && at == nullptr && dialect_.is_terminated) return {.row = line};
        if (number.is_gap && !content_.has_gaps) content_.has_gaps = true;
        if (number.is_money && !content_.has_money) content_.has_money = true;
        const Stop stop{cell, number, line, place - row_start + dialect_.labels + 1};
        // A number too long for an integer is no fault if a float turns up later.
        if (!number.is<Value>() && number.kind > Number::Kind::long_whole) return stop;
        if (!number.is<Value>() && !overflow) overflow = stop;
        value = number.as<Value>();
      }
      if (place >= 0) out[place] = value;
    }
    if (!is_free &&
        (place < row_end || (at != nullptr && count_cells({at, line.end()}, delimiter).filled > 0)))
      return {.row = line};
    if (chunk.is_bare) break;
  }
  return overflow;
}

Body::Stop Body::read_all(char decimal, int skipped, const View& out) const {
  std::vector<Stop> stops(chunks_.size());
  std::atomic<int64_t> next = 0;
  std::atomic<bool> has_stopped = false;
  const auto is_final = [](const Stop& stop) {
    return stop && stop.number.kind > Number::Kind::long_whole;
  };
  const auto read_as = [&](const Chunk& chunk, auto type) {
    return read_chunk(chunk, decimal, skipped, static_cast<decltype(type)*>(out.data));
  };
  // Neighbouring chunks share pages of the result, so each thread takes several in a row.
  constexpr int64_t batch = 4;
  constexpr int64_t between_polls = 256;
  for (int64_t end = 0; end < std::ssize(chunks_) && !has_stopped; next = end) {
    content_.poll();
    end = lesser(end + between_polls, std::ssize(chunks_));
    parallel_team(threads_for(static_cast<double>(chunks_.size()), batch / 2.0), [&](int) {
      for (int64_t first = 0; !has_stopped && (first = next.fetch_add(batch)) < end;) {
        for (int64_t i = first; i < lesser(first + batch, end); ++i) {
          stops[i] = is_float(out.dtype)
                         ? read_as(chunks_[i], 0.0)
                         : (out.dtype == DType::int64 ? read_as(chunks_[i], int64_t{})
                                                      : read_as(chunks_[i], uint64_t{}));
          if (is_final(stops[i])) has_stopped = true;
        }
      }
    });
  }
  auto found = std::ranges::find_if(stops, is_final);
  if (found == stops.end()) found = std::ranges::find_if(stops, &Stop::operator bool);
  return found == stops.end() ? Stop{} : *found;
}

Array Body::read(const Dims& shape, int skipped, std::optional<DType> dtype,
                 bool is_column_major) const {
  const Array memory = content_.allocate(shape, DType::int64, is_column_major);
  View view = memory;
  view.dtype = dtype.value_or(DType::int64);
  char decimal = dialect_.width == 0 ? '.' : content_.options.decimal.value_or(unknown_mark);
  Stop stop = read_all(decimal, skipped, view);
  if (stop.column > 0 && decimal == unknown_mark) {
    decimal = find_decimal(stop);
    stop.number = Number::parse_formatted(stop.cell, decimal, dialect_.delimiter);
    if (stop.number.kind != Number::Kind::real) stop = read_all(decimal, skipped, view);
  }
  if (stop && !dtype && stop.number.kind == Number::Kind::real) {
    view.dtype = DType::float64;
    stop = read_all(decimal, skipped, view);
  } else if (stop && stop.number.kind == Number::Kind::long_whole && !content_.options.is_strict) {
    view.dtype = DType::uint64;
    if (!read_all(decimal, skipped, view)) stop = {};
  }
  if (!stop) return {view, std::make_shared<Array>(memory)};
  if (stop.column == 0) refuse_odd_row(stop.row);
  const bool may_be_label =
      stop.column == 1 && dialect_.width > 1 && stop.number.kind == Number::Kind::other;
  content_.refuse(
      stop.cell.data(),
      stop.number.fault(stop.cell) +
          (dialect_.delimiter == ' ' || dialect_.width == 1
               ? ""
               : fmt::format(" (column {})", stop.column)) +
          (may_be_label ? "; if this column holds the rows' names, add --labels yes" : ""));
}

}  // namespace breakeven::io
