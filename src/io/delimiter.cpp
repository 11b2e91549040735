#include <fmt/format.h>

#include "io/lines.hpp"
#include "io/numbers.hpp"
#include "io/table.hpp"

namespace breakeven::io {
namespace {

constexpr size_t none = std::string_view::npos;

/// Tabs may also indent or align what white space separates, which leaves void columns.
Table tabs_or_blanks(const Content& content, const Table& tabs, const Table& blanks) {
  const std::vector<int64_t>& voids = tabs.void_columns;
  const int64_t extra = blanks.dialect.width + std::ssize(voids) - tabs.dialect.width;
  const bool is_explained = tabs.is_named || tabs.dialect.labels > 0 || !tabs.question.empty();
  if (!blanks.fits || (voids.empty() && (is_explained || extra <= 0)) ||
      (tabs.dialect.labels > 0 && extra != 0))
    return tabs;
  const bool is_indented = !voids.empty() && voids.back() + 1 == std::ssize(voids);
  const bool is_aligned =
      voids.size() > 1 && 2 * std::ssize(voids) + 1 >= lesser<int64_t>(tabs.dialect.width, 64);
  if (is_indented || is_aligned || tabs.is_named) return blanks;
  content.refuse(tabs.first_row.data(),
                 "each tab could end a cell, or any white space could; add --delimiter tab or "
                 "--delimiter space");
}

/// Commas and spaces may also lie inside the numbers of one column.
Table columns_or_one(const Content& content, const Table& columns, const Table& one) {
  const bool by_commas = columns.dialect.delimiter == ',';
  if (!one.fits || (columns.is_named && columns.dialect.width > 1)) return columns;
  if (columns.widest <= 1 || (!by_commas && !columns.fits)) return one;
  if (!by_commas && one.header.empty() && one.first_row.find(',') == none) return columns;
  bool is_ragged = false;
  for (Lines lines(one.body); const auto whole = lines.next();) {
    const std::string_view line = content_of(*whole, one.dialect);
    if (!bare(line).empty() && !is_number(line, '\n')) return columns;
    is_ragged =
        is_ragged ||
        (!line.empty() && count_cells(line, columns.dialect.delimiter).filled != columns.widest);
  }
  // One word above is the column's name. More may be a title, and so may one above a size line.
  const bool is_named = count_cells(one.header, ',').filled == 1 &&
                        (by_commas ? is_ragged || count_cells(one.header, ' ').filled == 1
                                   : is_ragged && one.first_row.find(' ') == none);
  const std::optional<char> decimal = content.options.decimal;
  if (is_named || (by_commas && decimal == ',')) return one;
  if (columns.widest > 4 || (by_commas && columns.widest == 2 && decimal && !is_ragged))
    return columns;
  content.refuse(one.first_row.data(),
                 by_commas && columns.widest == 2 && !decimal
                     ? "the commas could separate columns or mark decimals; add --decimal point "
                       "for columns, or --decimal comma"
                     : fmt::format("the {0}s could separate columns or mark thousands; add "
                                   "--delimiter {0} or --delimiter none",
                                   by_commas ? "comma" : "space"));
}

/// A table that fits beats one that does not, and one with a header beats one with a title there.
bool is_better(const Table& table, const Table& known) {
  const bool has_names = !table.header.empty() && table.dialect.width > 1;
  if (known.fits)
    return table.fits && has_names && table.titles < known.titles && !known.is_named &&
           known.question.empty();
  // Otherwise the choice is only of the error to give.
  return table.fits &&
         (table.question.empty() || count_cells(known.header, known.dialect.delimiter).filled < 2);
}

}  // namespace

Table find_table(const Content& content) {
  const ReadOptions& options = content.options;
  const std::string_view text = content.bytes;
  if (Lines lines(text); text.starts_with("sep=") && lines.next().value_or("").size() == 5)
    return cut_table(lines.rest(), options.delimiter.value_or(text[4]), options);
  if (options.delimiter) return cut_table(text, *options.delimiter, options);

  // From the mark that is rarest inside a cell.
  const Table blanks = cut_table(text, ' ', options);
  std::optional<Table> best;
  for (const char delimiter : {'\t', ';', ','}) {
    if (text.substr(0, 1 << 18).find(delimiter) == none) continue;
    const Table table = cut_table(text, delimiter, options);
    if (delimiter == '\t' && table.fits && table.dialect.width > 1)
      best = tabs_or_blanks(content, table, blanks);
    const bool is_in_use = greater(table.widest, table.dialect.width) > 1 ||
                           (delimiter != '\t' && table.dialect.is_terminated);
    if (is_in_use && (!best || is_better(table, *best))) best = table;
  }
  const bool has_tabs = best && best->fits && best->dialect.delimiter == '\t';
  if (!best || (!has_tabs && blanks.widest > 1 && is_better(blanks, *best))) best = blanks;
  if (best->dialect.delimiter != ',' && best->dialect.delimiter != ' ') return *best;
  return columns_or_one(content, *best, cut_table(text, '\n', options));
}

}  // namespace breakeven::io
