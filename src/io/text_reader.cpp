// Tells a size line from data, and reads the rest.
#include <fmt/format.h>

#include "core/host_copy.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"
#include "io/table.hpp"

namespace breakeven::io {
namespace {

/// The first two values, as far as they could be sizes.
Dims leading_sizes(std::string_view body) {
  Dims sizes;
  for (Lines lines(body); const auto whole = lines.next();) {
    for (std::string_view line = content_of(*whole, {});
         count_cells(line.substr(0, 4096), ' ').filled > 0;) {
      const std::string_view cell = take_cell(line, ' ');
      if (cell.size() > 14 || !is_digits(cell)) return sizes;
      sizes.push_back(Number::parse(cell, '.').whole);
      if (sizes.size() == 2) return sizes;
    }
  }
  return sizes;
}

class SizeLine {
 public:
  SizeLine(const Content& content, std::string_view text, const Body& body)
      : content_(content),
        text_(trimmed(text).empty() ? text : text.substr(trimmed(text).data() - text.data())),
        body_(body),
        sizes_(leading_sizes(text)) {
    if (content.options.is_strict || body.width() != 1 || sizes_.empty()) return;
    const int64_t n = sizes_[0];
    const bool is_square = Int128{n} * n == body.values() - 1;
    const bool is_column = n == body.values() - 1 && body.is_rectangle();
    if (!is_square && !is_column && sizes_.size() == 2 && matches()) return;
    count_ = 1;
    sizes_ = {n, is_column ? 1 : n};
  }

  int count() const { return count_; }

  /// `is_named` where a line above has a name for each column, and `is_headed` unless that is a
  /// comment.
  bool is_present(bool is_named, bool is_headed) const {
    if (sizes_.size() != 2) return false;
    const bool has_own_line = body_.width() == count_;
    if (!body_.is_rectangle()) {
      if (has_own_line || !matches()) return has_own_line;
    } else if (has_own_line && count_ == 2 && matches() && sizes_[1] == 2) {
      if (!is_headed && (is_as_we_write_it() || (body_.rows() > 2 && !is_named))) return true;
    } else if (is_named || body_.values() == 1 ||
               !(matches() ||
                 (has_own_line && count_ == 2 && sizes_[1] == 2 && body_.rows() > 1))) {
      // The lines read as a matrix, and the first is not the size of one that is cut short.
      return false;
    }
    content_.refuse(
        text_.data(),
        fmt::format(
            "'{}' could be the size or the first values; add --size-line yes or --size-line no",
            count_ == 1 ? fmt::format("{}", sizes_[0])
                        : fmt::format("{} {}", sizes_[0], sizes_[1])));
  }

  const Dims& shape() const {
    if (sizes_.size() != 2)
      content_.refuse("the file must start with two whole numbers, 'rows cols'");
    if (matches()) return sizes_;
    content_.refuse(fmt::format(
        "the size line says {} x {}, which is {} values, but the file holds {}{}", sizes_[0],
        sizes_[1], Int128{sizes_[0]} * sizes_[1], body_.values() - count_,
        content_.options.is_strict ? ""
                                   : "; if that line holds the columns' names, add --header yes"));
  }

 private:
  bool matches() const { return Int128{sizes_[0]} * sizes_[1] == body_.values() - count_; }

  /// With a space after each value, and none after the size.
  bool is_as_we_write_it() const {
    Lines lines(text_);
    return !lines.next().value_or("").ends_with(' ') && lines.next().value_or("").ends_with(' ');
  }

  const Content& content_;
  std::string_view text_;
  const Body& body_;
  Dims sizes_;
  int count_ = 2;
};

/// Octave's text format says in comments what it holds. The size, if this is such a file.
std::optional<Dims> take_octave_header(Content& content) {
  const auto field = [&](std::string_view key) {
    const size_t at = content.bytes.substr(0, 4096).find(key);
    return at == std::string_view::npos
               ? ""
               : Lines(content.bytes.substr(at + key.size())).next().value_or("");
  };
  const std::string_view name = field("# name: ");
  const std::string_view type = field("# type: ");
  if (name.empty() || type.empty()) return std::nullopt;
  if (type != "matrix" && type != "scalar")
    content.refuse(fmt::format("it holds Octave's {:?}; save a real matrix with -ascii or csvwrite",
                               type.substr(0, 40)));
  if (const size_t other = content.bytes.find("# name:", name.end() - content.bytes.data());
      other != std::string_view::npos)
    content.refuse(&content.bytes[other], "a second variable starts here; save one to a file");
  if (type == "scalar") return Dims{1, 1};
  if (!is_digits(field("# rows: ")) || !is_digits(field("# columns: ")))
    content.refuse("it holds Octave's array of over two axes; save a matrix");
  content.comments_with_digits -= 2;
  return Dims{Number::parse(field("# rows: "), '.').whole,
              Number::parse(field("# columns: "), '.').whole};
}

Array read_table(Content& content, const Table& table, const Body& body) {
  if (!table.question.empty()) content.refuse(table.first_row.data(), table.question);
  if (!body.is_rectangle()) body.refuse_odd_row();
  // Each value takes a byte at least, so more of them can only mean rows that are too short.
  if (body.values() > std::ssize(table.body) + 1)
    Body(content, table.body, table.dialect, Body::Count::cells).refuse_odd_row();
  Array array = body.read({body.rows(), body.width()});
  const std::optional<bool> are_gaps = content.options.empty_rows;
  if (body.empty_rows() > 0 && !are_gaps && is_float(array.dtype())) {
    // Whole numbers have no NaN, and a table with other gaps has.
    if (!content.has_gaps)
      content.refuse(
          fmt::format("its {} could be gaps in the data, or only set rows apart; add --empty-rows "
                      "yes to read NaN, or --empty-rows no",
                      count_of(body.empty_rows(), "empty row")));
    Dialect dialect = table.dialect;
    dialect.keeps_empty_rows = true;
    content.comments_with_digits = 0;
    const Body all(content, table.body, dialect, Body::Count::rows);
    return all.read({all.rows(), all.width()});
  }
  if (body.empty_rows() > 0) content.skipped.push_back(count_of(body.empty_rows(), "empty row"));
  if (!table.has_only_bools || array.dtype() != DType::int64 ||
      std::any_of(array.data<int64_t>(), array.data<int64_t>() + body.values(),
                  [](int64_t value) { return value >> 1 != 0; }))
    return array;
  Array bools = content.allocate(array.shape(), DType::boolean);
  host_copy(array, bools);
  return bools;
}

}  // namespace

Array read_text(Content& content) {
  const ReadOptions& options = content.options;
  if (const std::optional<Dims> shape =
          options.is_strict ? std::nullopt : take_octave_header(content)) {
    const Body body(content, content.bytes, {}, Body::Count::values);
    if (Int128{(*shape)[0]} * (*shape)[1] != body.values())
      content.refuse(fmt::format("its header says {} x {}, but it holds {}", (*shape)[0],
                                 (*shape)[1], count_of(body.values(), "value")));
    return body.read(*shape);
  }
  Table table = options.is_strict ? Table{.body = content.bytes} : find_table(content);
  Dialect& dialect = table.dialect;
  dialect.keeps_empty_rows = options.empty_rows == true && dialect.delimiter != ' ';
  const Body body(content, table.body, dialect,
                  dialect.delimiter == ' ' ? Body::Count::cells : Body::Count::rows);
  if (body.values() <= 0 || (dialect.width == 0 && !options.is_strict))
    content.refuse("the file holds no numbers");

  const bool may_have_size = is_blank(dialect.delimiter) && dialect.labels == 0;
  if (options.size_line == true && !may_have_size)
    content.refuse("a size line is read only above numbers that white space separates");
  const SizeLine size(content, table.body, body);
  const bool is_headed = !table.header.empty();
  const bool may_be_title =
      dialect.delimiter == ' ' && !options.header && !table.header.starts_with('"');
  const bool has_size = options.is_strict || options.size_line.value_or(false) ||
                        (may_have_size && !options.size_line && (!is_headed || may_be_title) &&
                         size.is_present(table.is_named, is_headed));
  const int64_t titles = table.titles + (is_headed && has_size ? 1 : 0);
  if (titles > 0) content.skipped.push_back(count_of(titles, "title line"));
  if (is_headed && !has_size) content.skipped.emplace_back("a header row");
  if (dialect.labels > 0)
    content.skipped.push_back(dialect.labels == 1 ? "a label column"
                                                  : count_of(dialect.labels, "label column"));
  Array array = has_size ? body.read(size.shape(), size.count()) : read_table(content, table, body);
  for (Lines lines({content.bytes.data(), table.body.data()}); const auto line = lines.next();) {
    const std::string_view rest = line->substr(content_of(*line, {}).size());
    if (!trimmed(rest).empty()) content.skip_comment(rest);
  }
  return array;
}

}  // namespace breakeven::io
