// The arithmetic of --arg, --block, --grid, --shared and --where.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace breakeven::tuning {

using Variables = std::map<std::string, double, std::less<>>;

/// C's operators and Python's words for them, with min, max and ceil. Whole numbers divide as in C,
/// except inside ceil. Throws ValueError.
double evaluate(std::string_view expression, const Variables& variables);

/// The same for a result that must be whole.
std::int64_t evaluate_count(std::string_view expression, const Variables& variables);

/// The variables that it reads.
std::set<std::string> names_in(std::string_view expression);

}  // namespace breakeven::tuning
