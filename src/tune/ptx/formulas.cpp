#include "tune/ptx/formulas.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace breakeven::tuning {
namespace {

constexpr int widest_halo = 16;

std::vector<std::string> with_multiples(const std::vector<std::string>& formulas) {
  std::vector<std::string> all = formulas;
  for (const std::string& formula : formulas) {
    for (const int factor : {2, 3, 4, 6, 8, 12, 16, 24, 32})
      all.push_back(fmt::format("{}*{}", factor, formula));
    for (const int part : {2, 4, 8}) all.push_back(covering(formula, std::to_string(part)));
  }
  return all;
}

std::vector<std::string> with_halos(const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (size_t i = 0; i < names.size(); ++i) {
    for (int halo = 1; halo <= widest_halo; ++halo) {
      all.push_back(fmt::format("({} + {})", names[i], halo));
      for (size_t j = i; j < names.size(); ++j)
        all.push_back(fmt::format("({0} + {2})*({1} + {2})", names[i], names[j], halo));
    }
    for (size_t j = 0; j < i; ++j) all.push_back(fmt::format("({} + {})", names[j], names[i]));
  }
  return all;
}

std::optional<std::string> tightest(const std::vector<std::string>& formulas,
                                    const Observations& observations) {
  std::optional<std::string> best;
  double least_waste = 0.1 * static_cast<double>(observations.size());
  for (const std::string& formula : formulas) {
    double waste = 0;
    const auto suits = [&](const Observation& seen) {
      const double spare = evaluate(formula, seen.variables) / static_cast<double>(seen.value) - 1;
      waste += spare;
      return spare >= 0 && spare < 0.15;
    };
    if (!std::ranges::all_of(observations, suits) || waste >= least_waste) continue;
    least_waste = waste;
    best = formula;
  }
  return best;
}

}  // namespace

std::vector<std::string> products_of(const std::vector<std::string>& names) {
  std::vector<std::string> products = names;
  std::vector<std::string> triples;
  for (size_t i = 0; i < names.size(); ++i) {
    for (size_t j = i; j < names.size(); ++j) {
      products.push_back(names[i] + "*" + names[j]);
      for (size_t k = j; k < names.size(); ++k) triples.push_back(products.back() + "*" + names[k]);
    }
  }
  products.insert(products.end(), triples.begin(), triples.end());
  return products;
}

bool gives_exactly(const std::string& formula, const Observations& observations) {
  return std::ranges::all_of(observations, [&](const Observation& seen) {
    return evaluate(formula, seen.variables) == static_cast<double>(seen.value);
  });
}

std::string covering(const std::string& extent, const std::string& step) {
  if (step == "1") return extent;
  return fmt::format(
      fmt::runtime(step.find_first_of("*/") == std::string::npos ? "({0} + {1} - 1) / {1}"
                                                                 : "({0} + {1} - 1) / ({1})"),
      extent, step);
}

std::optional<std::string> fit_length(const Observations& observations,
                                      const std::vector<std::string>& names) {
  if (std::string constant = std::to_string(observations[0].value);
      gives_exactly(constant, observations))
    return constant;
  if (auto plain = tightest(with_multiples(products_of(names)), observations)) return plain;
  return tightest(with_multiples(with_halos(names)), observations);
}

}  // namespace breakeven::tuning
