#pragma once

#include "measure/records.hpp"

namespace breakeven::report {

/// One page with its charts, which needs no network.
std::string to_html(const measure::Report& report);

/// Only the tables and verdicts, for a notebook.
std::string to_html_tables(const measure::Report& report);

}  // namespace breakeven::report
