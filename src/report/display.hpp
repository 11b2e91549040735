// A report's records as tables of words, which the terminal and the page both show.
#pragma once

#include <breakeven/report.hpp>
#include "report/table.hpp"

namespace breakeven::report {

struct Table {
  std::string title;
  std::string alignment;
  std::vector<Row> rows;  ///< the first is the header
};

std::string heading_of(const Section& section);
std::vector<Table> tables_of(const Section& section);

/// The hardware, and why there is no GPU side where there is none.
std::vector<std::string> preamble_of(const Report& report);

}  // namespace breakeven::report
