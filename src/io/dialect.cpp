#include "io/dialect.hpp"

#include <fmt/format.h>

#include <regex>

#include <span>
#include "core/text.hpp"
#include "core/units.hpp"
#include "io/lines.hpp"
#include "io/numbers.hpp"

namespace breakeven::io {
namespace {

constexpr size_t none = std::string_view::npos;
constexpr size_t sampled_lines = 64;
constexpr size_t sampled_cells = 128;

bool is_number(std::string_view cell) {
  return Number::parse(cell, '.').is_numeric() || Number::parse(cell, ',').is_numeric();
}

/// A word or a date. What is neither that nor a number, such as 1O or 5%, is more likely a mistake.
bool is_name(std::string_view cell) {
  static const std::regex date(
      R"(\d{1,4}([-/.:])\d{1,2}(\1\d{1,4})?([ T][\d:.+Z APM-]{1,24})?|\d{4}[ -]?[QMW]\d{1,2}|\d{1,2}[- ][A-Za-z]{3}.{0,12})");
  const std::string_view text = bare(cell);
  if (text.empty() || is_number(text) || text.starts_with("#DIV") || text.ends_with('!'))
    return false;
  const size_t first = text.find_first_not_of("0123456789+-.,$%() ");
  const bool starts_as_number =
      first != 0 && (first == none || text.substr(0, first).find_first_of("0123456789") != none);
  if (!starts_as_number) return true;
  return text.size() < 48 &&
         (std::regex_match(text.begin(), text.end(), date) ||
          std::ranges::count_if(text, [](char c) { return std::isalpha(c & 0x7f); }) > 1);
}

/// The start of one line.
struct Row {
  std::string_view line;
  std::vector<std::string_view> cells;
  int64_t width;

  Row(std::string_view text, char delimiter)
      : line(text), width(count_cells(text.substr(0, 1 << 20), delimiter)) {
    while (std::ssize(cells) < lesser<int64_t>(width, sampled_cells))
      cells.push_back(take_cell(text, delimiter));
  }

  std::span<const std::string_view> after_first() const { return std::span(cells).subspan(1); }
  int64_t numbers() const { return std::ranges::count_if(cells, is_number); }

  /// Numbers, perhaps after a label.
  bool is_data() const {
    return numbers() > 0 && std::ranges::all_of(after_first(), is_number) &&
           (is_number(cells[0]) || is_name(cells[0]));
  }
  bool has_label() const { return !is_number(cells[0]); }

  bool is_names() const {
    const auto is_heading = [](std::string_view cell) {
      return is_name(cell) || bare(cell).empty();
    };
    return std::ranges::all_of(cells, is_heading);
  }

  /// Whether its cells from `first` on count up by one from `start`, as pandas's names and years
  /// do.
  bool counts_up(size_t first, std::optional<int64_t> start = std::nullopt) const {
    for (size_t i = first; i < cells.size(); ++i) {
      const std::string_view text = bare(cells[i]);
      if (text.empty() || text.size() > 9 || text.find_first_not_of("0123456789") != none)
        return false;
      const int64_t origin = Number::parse(text, '.').whole - static_cast<int64_t>(i - first);
      if (origin != start.value_or(origin)) return false;
      start = origin;
    }
    return cells.size() > first;
  }
};

std::vector<Row> sample(std::string_view text, char delimiter) {
  std::vector<Row> rows;
  for (Lines lines(text); rows.size() < sampled_lines;) {
    const auto line = lines.next();
    if (!line) break;
    if (Row row(content_of(*line, delimiter), delimiter); row.width > 0)
      rows.push_back(std::move(row));
  }
  return rows;
}

/// Tabs that only align numbers are white space like any other.
bool are_tabs_padding(const std::vector<Row>& rows) {
  const auto first = std::ranges::find_if(rows, [](const Row& row) { return row.numbers() > 0; });
  const auto is_empty_throughout = [&](size_t column) {
    return std::all_of(first, rows.end(), [&](const Row& row) {
      return column >= row.cells.size() || row.cells[column].empty();
    });
  };
  for (size_t column = 0; first != rows.end() && column < first->cells.size(); ++column) {
    if (is_empty_throughout(column)) return true;
  }
  return std::ranges::all_of(rows,
                             [](const Row& row) { return row.numbers() == std::ssize(row.cells); });
}

/// Whether the rows that hold numbers are of one width, with nothing else but names and gaps.
bool is_table(const std::vector<Row>& rows) {
  const auto first = std::ranges::find_if(rows, [](const Row& row) { return row.numbers() > 0; });
  return std::all_of(first, rows.end(), [&](const Row& row) {
    return row.width == first->width && row.width > 1 &&
           std::ranges::all_of(row.cells, [](std::string_view cell) {
             return is_number(cell) || is_name(cell) || bare(cell).empty();
           });
  });
}

char choose_delimiter(std::string_view text) {
  const std::string_view head = text.substr(0, 1 << 18);
  char best = ' ';
  int64_t best_score = -1;
  for (const char delimiter : {';', '\t', ',', ' '}) {
    if (delimiter != ' ' && head.find(delimiter) == none) continue;
    const std::vector<Row> rows = sample(text, delimiter);
    if (delimiter != ' ' &&
        (std::ranges::all_of(rows, [](const Row& row) { return row.width == 1; }) &&
         delimiter != ',' && delimiter != ';'))
      continue;
    int64_t score = 0;
    for (const Row& row : rows) score += row.numbers() * (row.is_data() ? 3 : 1);
    const bool is_in_use = delimiter == ' ' || std::ranges::any_of(rows, [&](const Row& row) {
                             return row.numbers() > 0 && row.line.find(delimiter) != none;
                           });
    if (score <= best_score || !is_in_use || (delimiter == '\t' && are_tabs_padding(rows)))
      continue;
    // A later one might find more numbers, but in labels such as "Sample 1".
    if (is_table(rows)) return delimiter;
    best = delimiter;
    best_score = score;
  }
  return best;
}

/// Whether every line reads both as two whole numbers and as one with a decimal comma.
bool is_comma_ambiguous(std::string_view body) {
  bool has_comma = false;
  for (Lines lines(body); const auto whole = lines.next();) {
    const std::string_view line = trimmed(content_of(*whole, ','));
    if (line.empty()) continue;
    if (line.find_first_of("\"+ ", 1) != none || line[0] == '"' ||
        !Number::parse(line, ',').is_numeric())
      return false;
    has_comma = has_comma || line.find(',') != none;
  }
  return has_comma;
}

void choose_decimal(const Content& content, std::span<const Row> data, Dialect& dialect) {
  std::array<std::vector<std::string_view>, 2> marked;
  int64_t plain = 0;
  for (const Row& row : data) {
    for (const std::string_view cell : dialect.has_labels ? row.after_first() : row.cells) {
      const size_t mark = cell.find_first_of(".,");
      if (is_number(cell))
        mark == none ? void(++plain) : marked[cell[mark] == ',' ? 1 : 0].push_back(cell);
    }
  }
  dialect.is_decimal_open = !content.options.decimal && marked[0].empty() && marked[1].empty();
  dialect.decimal =
      content.options.decimal.value_or(marked[1].size() > marked[0].size() ? ',' : '.');
  const std::vector<std::string_view>& cells = marked[dialect.decimal == ',' ? 1 : 0];
  // Semicolons come with decimal commas, and so with points between thousands.
  const bool may_group =
      dialect.delimiter == ';' ? dialect.decimal == '.' && plain > 0 : dialect.decimal == ',';
  if (!content.options.decimal && may_group && !cells.empty() &&
      std::ranges::all_of(cells, [&](auto cell) { return looks_grouped(cell, dialect.decimal); })) {
    refuse_grouped(content, cells[0], dialect.decimal);
  }
}

/// The first row that is neither a title nor a header.
size_t first_data_row(const std::vector<Row>& rows) {
  for (size_t i = 0; i + 1 < rows.size(); ++i) {
    const Row& row = rows[i];
    const Row& next = rows[i + 1];
    const bool has_corner = bare(row.cells[0]).empty();
    const bool names_columns = has_corner && (row.counts_up(1, 0) || row.cells[0] == "\"\"" ||
                                              (next.has_label() && is_name(next.cells[0])));
    const bool is_title =
        is_name(row.cells[0]) &&
        (next.is_names() || (row.width != next.width && !(row.is_data() && next.has_label())));
    const bool is_quoted_names =
        std::ranges::all_of(row.cells, [](auto cell) { return cell.starts_with('"'); }) &&
        !next.cells.back().starts_with('"');
    if (!row.is_names() && !names_columns && !is_title && !is_quoted_names) return i;
  }
  return rows.size() - 1;
}

void refuse_numeric_header(const Content& content, std::span<const Row> data, char delimiter) {
  const Row& first = data[0];
  const bool is_typed = delimiter == ' ' && first.line.find_first_of("\t\"") == none;
  if (data.size() < 2 || is_typed || first.width != data[1].width) return;
  const bool has_reals = data[1].line.find_first_of(delimiter == ',' ? "." : ".,") != none;
  const bool is_like_pandas =
      first.counts_up(0, 0) && (has_reals || first.width > 2) && !data[1].counts_up(0, first.width);
  const bool is_like_years = first.has_label() && first.width > 2 && first.counts_up(1) &&
                             !data[1].counts_up(1) &&
                             Number::parse(first.cells[1], '.').whole > 1000;
  if (is_like_pandas || is_like_years)
    content.refuse(
        first.line.data(),
        "this row could be values or the columns' names; add --header yes or --header no");
}

/// R and pandas may write no name above the rows' numbers. But a title can be as short.
bool has_row_numbers(const Content& content, const Row& header, std::span<const Row> data) {
  const auto counts_from = [&](int64_t number) {
    return std::ranges::all_of(
        data, [&](const Row& row) { return bare(row.cells[0]) == std::to_string(number++); });
  };
  if (header.width != data[0].width - 1 || !(counts_from(0) || counts_from(1))) return false;
  if (content.options.header) return *content.options.header;
  content.refuse(header.line.data(),
                 "this line could be a title, or name the columns after the rows' numbers; add "
                 "--header no for a title, or --header yes");
}

void refuse_other_octave_types(const Content& content, std::string_view preamble) {
  constexpr std::string_view key = "# type: ";
  const size_t at = preamble.find(key);
  const std::string_view type =
      at == none ? "matrix" : Lines(preamble.substr(at + key.size())).next().value_or("");
  if (preamble.find("# name: ") != none && type != "matrix" && type != "scalar") {
    content.refuse(fmt::format("it holds Octave's {:?}; save a real matrix with -ascii or csvwrite",
                               type.substr(0, 40)));
  }
}

}  // namespace

Layout find_layout(Content& content) {
  const ReadOptions& options = content.options;
  std::string_view text = content.bytes;
  Layout layout;
  Dialect& dialect = layout.dialect;
  if (Lines lines(text); text.starts_with("sep=") && lines.next().value_or("").size() == 5) {
    dialect.delimiter = text[4];
    text = lines.rest();
  } else {
    dialect.delimiter = choose_delimiter(text);
  }
  const std::vector<Row> rows = sample(text, dialect.delimiter);
  if (rows.empty()) content.refuse("the file holds no numbers");
  size_t start = first_data_row(rows);
  if (options.header == true && (start == 0 || rows[start - 1].width < rows[start].width - 1))
    ++start;
  if (options.header == false && start > 0 && rows[start - 1].width >= rows[start].width) --start;
  if (start == rows.size()) content.refuse("the file holds only a header");
  const std::span<const Row> data = std::span(rows).subspan(start);
  layout.body = {data[0].line.data(), text.end()};
  refuse_other_octave_types(content, {text.data(), layout.body.data()});

  const Row* header = start > 0 && rows[start - 1].width >= data[0].width - 1 &&
                              (rows[start - 1].width > 1 || data[0].width == 1)
                          ? &rows[start - 1]
                          : nullptr;
  const auto is_labelled = [](const Row& row) {
    return row.width > 1 && (is_name(row.cells[0]) ||
                             (row.cells[0].starts_with('"') && !row.cells.back().starts_with('"') &&
                              row.cells[0].find(',') == none));
  };
  const bool has_corner = header != nullptr && data[0].width > 1 &&
                          (bare(header->cells[0]).empty() || header->cells[0] == "Unnamed: 0");
  dialect.has_labels = has_corner || std::ranges::all_of(data, is_labelled) ||
                       (header != nullptr && has_row_numbers(content, *header, data));
  if (!options.header && header == nullptr) refuse_numeric_header(content, data, dialect.delimiter);
  if (header != nullptr && header->width >= data[0].width)
    layout.named_columns = header->width - (dialect.has_labels ? 1 : 0);

  if (dialect.delimiter == ',' && text.data() == content.bytes.data() &&
      (header == nullptr || header->width != 2) && options.decimal != '.' &&
      is_comma_ambiguous(layout.body)) {
    if (!options.decimal) {
      content.refuse(data[0].line.data(),
                     "the commas could separate columns or mark decimals; add --decimal point for "
                     "columns, or --decimal comma");
    }
    dialect = {' ', ','};
  } else {
    choose_decimal(content, data, dialect);
  }
  if (const auto titles = static_cast<int64_t>(start) - (header != nullptr ? 1 : 0); titles > 0)
    content.skipped.push_back(count_of(titles, "title line"));
  if (header != nullptr) content.skipped.emplace_back("a header row");
  if (dialect.has_labels) content.skipped.emplace_back("a label column");
  return layout;
}

}  // namespace breakeven::io
