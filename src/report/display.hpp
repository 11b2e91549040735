// A report's records as tables of words, which the terminal and the page both show.
#pragma once

#include "measure/records.hpp"
#include "report/table.hpp"

namespace breakeven::report {

struct Table {
  std::string title;
  std::string alignment;
  std::vector<Row> rows;  ///< the first is the header
};

std::string heading_of(const measure::Section& section);
std::vector<Table> tables_of(const measure::Section& section);

/// The hardware, and why there is no GPU side where there is none.
std::vector<std::string> preamble_of(const measure::Report& report);

}  // namespace breakeven::report
