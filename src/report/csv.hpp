#pragma once

#include <breakeven/report.hpp>

namespace breakeven::report {

/// A row for each of the JSON's results, with nested names joined by '_'.
std::string to_csv(const Report& report);

}  // namespace breakeven::report
