// Finds the simple formula behind a few observed numbers.
#pragma once

#include <optional>
#include <vector>

#include "tune/expression.hpp"

namespace breakeven::tuning {

struct Observation {
  Variables variables;
  std::int64_t value = 0;
};

using Observations = std::vector<Observation>;

/// The products of one to three of the names, the shortest first.
std::vector<std::string> products_of(const std::vector<std::string>& names);

bool gives_exactly(const std::string& formula, const Observations& observations);

/// A count of blocks that covers `extent` in steps of `step`, as C writes it.
std::string covering(const std::string& extent, const std::string& step);

/// A length over these names that is never less than the values, nor much more: a stencil leaves
/// the last entries of its array alone.
std::optional<std::string> fit_length(const Observations& observations,
                                      const std::vector<std::string>& names);

}  // namespace breakeven::tuning
