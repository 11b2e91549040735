// Records as JSON. docs/reports.md describes the format.
#pragma once

#include <breakeven/options.hpp>

#include <breakeven/report.hpp>

namespace breakeven::report {

/// Raise this with any change that an older reader could misread.
constexpr int json_schema = 1;

std::string to_json(const Machine& machine);
std::string to_json(const Explanation& explanation);
std::string to_json(const Report& report, const Explanation* explanation = nullptr);

}  // namespace breakeven::report
