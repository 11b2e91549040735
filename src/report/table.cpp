#include "report/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/text.hpp"

namespace breakeven::report {
namespace {

size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string wrap(std::string_view text, size_t column) {
  std::string lines;
  size_t used = column;
  for (const std::string_view word : split(text, " ")) {
    if (!lines.empty()) {
      const bool breaks = used + 1 + width_of(word) > page_width;
      lines += breaks ? "\n" + std::string(column, ' ') : " ";
      used = breaks ? column : used + 1;
    }
    lines += word;
    used += width_of(word);
  }
  return lines;
}

std::string format_table(const std::vector<Row>& rows, std::string_view alignment,
                         std::string_view indent) {
  const auto runs_on = [&](const Row& row, size_t i) {
    return i + 1 == row.size() && (row.size() < alignment.size() || alignment[i] == 'l');
  };
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], runs_on(row, i) ? 0 : width_of(row[i]));
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line(indent);
    for (size_t i = 0; i < row.size(); ++i) {
      if (runs_on(row, i)) {
        line += wrap(row[i], width_of(line));
      } else {
        line += alignment[i] == 'r' ? fmt::format("{:>{}}  ", row[i], widths[i])
                                    : fmt::format("{:<{}}  ", row[i], widths[i]);
      }
    }
    text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace breakeven::report
