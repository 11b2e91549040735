#include "io/table.hpp"

#include <set>
#include <span>

#include "core/text.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

constexpr size_t none = std::string_view::npos;
constexpr int64_t sampled_cells = 64;

using Cells = std::span<const std::string_view>;

/// A code is a date or the like. A flaw is nearly a number, as 1O, 5% and #DIV/0! are.
enum class Kind : uint8_t { gap, constant, figure, flaw, code, word };

Kind kind_of(std::string_view cell, char delimiter) {
  const std::string_view text = bare(cell);
  if (text.empty()) return Kind::gap;
  if (is_number(text, delimiter)) return has_digit(text) ? Kind::figure : Kind::constant;
  if (is_sheet_error(text) || (text.starts_with('"') && !trimmed(cell).ends_with('"')))
    return Kind::flaw;
  const std::string_view start = text.substr(0, 40).substr(0, text.find_first_of(" \t,;"));
  const size_t first = start.find_first_not_of("+-.($");
  const auto is_letter = [](char c) { return (c & 0x80) != 0 || std::isalpha(c) != 0; };
  const auto letters = std::ranges::count_if(text.substr(0, 40), is_letter);
  if (first == none || !has_digit(start.substr(first, 1))) return Kind::word;
  if (letters > 1 && text.find_first_not_of("0123456789+-.,;eE \t") != none) return Kind::word;
  const bool is_near = is_number(start, ' ') || text.ends_with('i') || text.ends_with('j') ||
                       is_number(start.substr(first, start.size() - first - 1), ' ');
  return is_near ? Kind::flaw : Kind::code;
}

/// One line, with the first of its cells.
struct Row {
  std::string_view line;
  std::vector<std::string_view> cells;
  std::vector<Kind> kinds;
  Width width;
  int64_t texts = 0;  ///< cells up to the last that is neither a number nor a gap

  Row(std::string_view text, char delimiter) : line(text), width(count_cells(text, delimiter)) {
    while (std::ssize(cells) < lesser(width.filled, sampled_cells)) {
      kinds.push_back(kind_of(cells.emplace_back(take_cell(text, delimiter)), delimiter));
      if (kinds.back() >= Kind::flaw) texts = std::ssize(cells);
    }
  }

  int64_t count(Kind kind) const { return std::ranges::count(kinds, kind); }
  int64_t numbers() const { return count(Kind::figure) + count(Kind::constant); }
  bool spans(int64_t columns) const { return width.filled <= columns && columns <= width.total; }
  Kind kind(size_t column) const { return column < kinds.size() ? kinds[column] : Kind::gap; }
  Cells from(size_t column) const { return Cells(cells).subspan(lesser(column, cells.size())); }
};

using Rows = std::span<const Row>;

bool is_quoted(std::string_view cell) { return cell.starts_with('"'); }

/// -1 for anything but digits.
int64_t whole_in(std::string_view cell) {
  return is_digits(bare(cell)) ? Number::parse(cell, '.').whole : -1;
}

bool counts_from(int64_t start, Cells cells) {
  return !cells.empty() &&
         std::ranges::all_of(cells, [&](auto cell) { return whole_in(cell) == start++; });
}

/// Whether a column has more different words than numbers.
bool holds_names(Rows rows, size_t column) {
  std::set<std::string_view> words;
  size_t figures = 0;
  size_t marked_numbers = 0;  // labels such as #5, or rows that have been commented out
  bool are_quoted = column == 0;
  for (const Row& row : rows) {
    const std::string_view cell = row.kind(column) == Kind::gap ? "" : row.cells[column];
    figures += row.kind(column) == Kind::figure ? 1 : 0;
    are_quoted = are_quoted && is_quoted(cell) && whole_in(cell) >= 0;
    if (row.kind(column) < Kind::code) continue;
    is_number(cell.substr(lesser(cell.find_first_not_of("#%/"), cell.size())), ' ')
        ? void(++marked_numbers)
        : void(words.insert(cell));
  }
  // Writers that quote only text also quote the rows' numbers.
  if (are_quoted)
    return !std::ranges::all_of(rows, [](const Row& row) { return is_quoted(row.cells.back()); });
  return figures == 0 ? words.size() + marked_numbers > 0 : column == 0 && words.size() > figures;
}

/// Whether a line above the numbers can be nothing but a title or a header. `model` is a row.
bool is_heading(const Row& row, const Row& next, const Row& model) {
  const int64_t words =
      row.count(Kind::word) + (row.kinds[0] == Kind::gap ? row.count(Kind::code) : 0);
  const int64_t figures = row.count(Kind::figure);
  if (row.numbers() == 0)
    return words > 0 || (row.texts <= model.texts && row.count(Kind::flaw) == 0);
  if (words == 0) return false;
  if (row.width.filled < model.width.filled && next.numbers() == 0 && next.texts > model.texts)
    return true;
  if (row.texts <= model.texts) return false;
  if (row.spans(model.width.filled)) return figures == 0 || words - model.texts > figures;
  return row.kinds[0] == Kind::word &&
         figures < greater<int64_t>(model.texts == 0 ? 2 : 1, model.width.filled - model.texts);
}

enum class Answer : uint8_t { no, maybe, yes };

class Cutter {
 public:
  /// With `takes_marked`, lines that start as comments do may be rows with labels such as #1.
  Cutter(std::string_view text, char delimiter, const ReadOptions& options, bool takes_marked)
      : options_(options), table_{{delimiter}, text} {
    sample({.delimiter = delimiter, .labels = takes_marked ? 1 : 0, .width = Dialect::any_width});
    const auto last = std::find_if(rows_.rbegin(), rows_.rend(), std::mem_fn(&Row::numbers));
    if (last == rows_.rend()) return;
    Row model = *last;
    for (const Row& row : Rows(rows_).subspan(rows_.size() / 2))
      model.texts = greater(model.texts, row.count(Kind::figure) > 0 ? row.texts : 0);
    while (&rows_[start_] != &*last && is_heading(rows_[start_], rows_[start_ + 1], model))
      ++start_;
    measure();
    find_header();
    if (!data().empty()) finish();
  }

  const Table& table() const { return table_; }

 private:
  Rows data() const { return Rows(rows_).subspan(start_); }

  void sample(const Dialect& dialect) {
    Lines lines(table_.body);
    for (size_t bytes = 0;
         rows_.size() < 64 && (bytes < mebibyte || rows_.size() < 8) && !lines.rest().empty();) {
      const Row& row =
          rows_.emplace_back(content_of(lines.next().value_or(""), dialect), dialect.delimiter);
      bytes += row.line.size();
      if (row.cells.empty()) rows_.pop_back();
    }
    const auto is_marked = [](const Row& row) { return content_of(row.line, {}).empty(); };
    const auto plain = std::find_if_not(rows_.rbegin(), rows_.rend(), is_marked);
    if (plain == rows_.rend() || &*plain == rows_.data()) return;
    std::erase_if(rows_, [&, width = plain->width.total](const Row& row) {
      return is_marked(row) && row.width.total != width;
    });
  }

  /// The width is that of the first row, less columns at its end that are empty in every row.
  void measure() {
    dialect_.width =
        header_ == nullptr || !data()[0].spans(header_->width.filled) ? 0 : header_->width.filled;
    for (const Row& row : data())
      dialect_.width = lesser(data()[0].width.total, greater(dialect_.width, row.width.filled));
    const auto is_label = [&](int64_t column) {
      if (column == 0 && options_.labels) return *options_.labels;
      if (holds_names(data(), column)) return true;
      if (header_ == nullptr) return false;
      const std::string_view name =
          column < std::ssize(header_->cells) ? bare(header_->cells[column]) : "?";
      return name.empty() || name == "Unnamed: 0" ||
             (column == 0 && header_->width.total < dialect_.width);
    };
    for (dialect_.labels = 0; dialect_.labels + 1 < dialect_.width && is_label(dialect_.labels);)
      ++dialect_.labels;
  }

  /// For the line of words above the rows. R and pandas may write no name above the labels.
  Answer names_columns(const Row& above) const {
    const int64_t names = above.width.filled;
    const Row& first = data()[0];
    if (names >= dialect_.width && first.spans(names)) return Answer::yes;
    // pandas may leave a gap between two spaces.
    if (dialect_.delimiter == ' ' && names > dialect_.width)
      return std::ranges::count(first.line, ' ') + 1 == names && first.line.find("  ") != none
                 ? Answer::maybe
                 : Answer::no;
    if (names == 1 && above.width.total > 1)
      return dialect_.labels > 0 ? Answer::maybe : Answer::no;
    if (names + 1 != dialect_.width) return Answer::no;
    if (dialect_.labels > 0) return Answer::yes;
    std::vector<std::string_view> firsts;
    for (const Row& row : data()) firsts.push_back(row.cells[0]);
    const bool could_be_title = (dialect_.delimiter == ' ' && !above.line.starts_with(' ')) ||
                                (dialect_.delimiter != ' ' && names == 1);
    if (counts_from(0, firsts) || counts_from(1, firsts))
      return could_be_title ? Answer::maybe : Answer::yes;
    return (!could_be_title && std::ranges::all_of(firsts, is_digits)) || options_.header == true
               ? Answer::maybe
               : Answer::no;
  }

  /// For a first row that has numbers.
  Answer first_row_names_columns() const {
    if (data().size() < 2) return Answer::no;
    const Row& first = data()[0];
    const Rows rest = data().subspan(1);
    const bool is_labelled = holds_names(rest, 0);
    const bool is_short = first.width.total + 1 == rest.back().width.total;
    const bool has_corner = first.kinds[0] == Kind::gap && first.count(Kind::gap) == 1;
    const auto is_quoted_name = [](auto cell) {
      return is_quoted(cell) && cell.find_first_of(", ") == none;
    };
    if ((is_labelled && (has_corner || (is_short && first.texts == 0))) ||
        (has_corner && counts_from(0, first.from(1)) &&
         (first.cells.size() > 2 || whole_in(rest[0].cells[0]) == 0)) ||
        (first.count(Kind::figure) > 0 && first.width.total >= rest[0].width.filled &&
         std::ranges::all_of(first.cells, is_quoted_name) && !is_quoted(rest[0].cells.back())))
      return Answer::yes;
    const bool is_odd = (first.texts > dialect_.labels && rest[0].texts <= dialect_.labels) ||
                        (is_short && (rest.size() > 1 || first.line.starts_with(' ')));
    return is_odd || (!table_.is_named &&
                      (has_corner || are_like_names(first.from(dialect_.labels), rest)))
               ? Answer::maybe
               : Answer::no;
  }

  /// Whether numbers are as pandas names columns, or are years, or are unlike those below.
  bool are_like_names(Cells names, Rows rest) const {
    const Cells below = rest[0].from(dialect_.labels);
    if (counts_from(0, names)) {
      // A range that was saved as it is goes on counting.
      const auto goes_on = [&](const Row& row) {
        return counts_from((&row - data().data()) * row.width.filled, row.cells);
      };
      return !std::ranges::all_of(data(), goes_on) ||
             (dialect_.delimiter != ' ' && names.size() * data().size() < 6);
    }
    const auto are_only_here = [&](const auto& is_such) {
      return std::ranges::all_of(names, is_such) && std::ranges::none_of(below, is_such);
    };
    if (names.empty() || rest[0].texts > dialect_.labels) return false;
    if (are_only_here(is_bool)) return true;
    return std::ranges::is_sorted(names, std::less_equal(), whole_in) &&
           (are_only_here([](auto cell) { return is_year(whole_in(cell)); }) ||
            (dialect_.delimiter != ' ' && names.size() > 1 && rest.size() > 1 &&
             are_only_here([](auto cell) { return whole_in(cell) >= 0; })));
  }

  /// As savetxt writes a header.
  bool has_named_comment() const {
    const std::string_view before = trimmed({table_.body.data(), data()[0].line.data()});
    const std::string_view line = before.substr(before.find_last_of("\r\n") + 1);
    const Row names(line.substr(lesser(line.find_first_not_of("#%/ "), line.size())),
                    dialect_.delimiter);
    return content_of(line, {}).empty() && names.width.filled == dialect_.width && names.texts > 0;
  }

  void find_header() {
    table_.titles = static_cast<int64_t>(start_);
    if (options_.header == false) return;
    table_.is_named = has_named_comment();
    // Under a header, a label with only gaps after it is a row.
    size_t top = start_;
    while (top > 1 && rows_[top - 1].width.filled == 1 && rows_[top - 1].width.total > 1) --top;
    const Answer above = top == 0 ? Answer::no : names_columns(rows_[top - 1]);
    const Answer first = first_row_names_columns();
    if (above == Answer::yes || (above == Answer::maybe && options_.header)) {
      header_ = &rows_[top - 1];
      if (header_->kinds[0] == Kind::gap || holds_names(Rows(rows_).subspan(top), 0)) start_ = top;
    } else if (first == Answer::yes || (options_.header && !table_.is_named)) {
      header_ = &rows_[start_++];
    } else if (!options_.header && first == Answer::maybe) {
      const int64_t texts = data()[0].texts;
      table_.question =
          texts > dialect_.labels
              ? Number().fault(data()[0].cells[texts - 1]) +
                    "; if this row holds the columns' names, add --header yes"
              : "this row could be values or the columns' names; add --header yes or --header no";
    } else if (above == Answer::maybe) {
      table_.question =
          "the line above could be a title, or belong to the table; add --header no for a title, "
          "or --header yes";
    }
    if (header_ == nullptr) return;
    table_.titles = static_cast<int64_t>(start_) - 1;
    table_.is_named = true;
    table_.header = header_->line;
    Lines lines({header_->line.end(), table_.body.end()});
    lines.next();
    table_.body = lines.rest();
    if (!data().empty()) measure();
  }

  void finish() {
    const Row& first = data()[0];
    if (header_ == nullptr &&
        (start_ > 0 || (dialect_.width == 1 && !trimmed(table_.body).starts_with('"'))))
      table_.body = {first.line.data(), table_.body.end()};
    table_.first_row = first.line;
    dialect_.is_terminated = first.width.total > dialect_.width;
    // Under a size line, values may flow over lines of any length.
    const bool flows = dialect_.delimiter == ' ' && dialect_.labels == 0;
    const bool is_asked = !table_.question.empty() && data().size() > 1;
    table_.fits = std::ranges::all_of(data().subspan(is_asked ? 1 : 0), [&](const Row& row) {
      return row.texts <= dialect_.labels && (flows || row.spans(dialect_.width));
    });
    table_.has_only_bools = std::ranges::all_of(data(), [&](const Row& row) {
      return std::ranges::all_of(row.from(dialect_.labels), is_bool);
    });
    for (const Row& row : data()) table_.widest = greater(table_.widest, row.width.filled);
    for (int64_t column = 0; column < lesser(dialect_.width, sampled_cells); ++column) {
      const auto is_gap = [&](const Row& row) { return row.kind(column) == Kind::gap; };
      if (std::ranges::all_of(data(), is_gap) && (header_ == nullptr || is_gap(*header_)))
        table_.void_columns.push_back(column);
    }
  }

  const ReadOptions& options_;
  Table table_;
  Dialect& dialect_ = table_.dialect;
  std::vector<Row> rows_;
  size_t start_ = 0;
  const Row* header_ = nullptr;
};

}  // namespace

Table cut_table(std::string_view text, char delimiter, const ReadOptions& options) {
  const auto is_absent = [&](char mark) { return text.substr(0, mebibyte).find(mark) == none; };
  if (!std::ranges::all_of("#%/", is_absent)) {
    const Cutter with_marked(text, delimiter, options, true);
    if (with_marked.table().fits && with_marked.table().dialect.labels > 0)
      return with_marked.table();
  }
  return Cutter(text, delimiter, options, false).table();
}

}  // namespace breakeven::io
