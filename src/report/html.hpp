#pragma once

#include <breakeven/report.hpp>

namespace breakeven::report {

/// One page with its charts, which needs no network.
std::string to_html(const Report& report);

/// Only the tables and verdicts, for a notebook.
std::string to_html_tables(const Report& report);

}  // namespace breakeven::report
