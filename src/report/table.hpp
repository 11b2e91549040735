#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace breakeven::report {

constexpr int page_width = 100;

using Row = std::vector<std::string>;

/// Aligns cells in columns. `alignment` has an 'l' or an 'r' for each. A row with fewer cells lets
/// its last run on, and a last cell that would pass the page's width is wrapped.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment,
                         std::string_view indent = "  ");

/// Breaks text into lines within the page's width. The first starts at `column`, as the others do.
std::string wrap(std::string_view text, size_t column = 0);

}  // namespace breakeven::report
