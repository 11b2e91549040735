#pragma once

#include <string>
#include <vector>

namespace breakeven::report {

using Row = std::vector<std::string>;

/// Aligns cells in columns. `alignment` has an 'l' or an 'r' for each.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment,
                         std::string_view indent = "  ");

}  // namespace breakeven::report
