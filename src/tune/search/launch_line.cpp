#include "tune/search/launch_line.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <regex>

namespace breakeven::tuning {
namespace {

/// With numbers for the block. A formula that C would not take becomes its value.
std::string in_c(std::string formula, const Plan& plan, const Binding& binding) {
  const auto is_known_to_caller = [&](const std::string& name) {
    return name.starts_with("block.") ||
           std::ranges::count(plan.sizes, name, &Sizes::value_type::first) > 0;
  };
  static const std::regex plain(R"([\w.+*/() ,-]*)");
  const bool has_size = std::ranges::any_of(
      names_in(formula), [](const std::string& name) { return !name.starts_with("block."); });
  if (!has_size || !std::ranges::all_of(names_in(formula), is_known_to_caller) ||
      formula.find("ceil") != std::string::npos || !std::regex_match(formula, plain)) {
    return std::to_string(evaluate_count(formula, binding.variables));
  }
  if (formula.starts_with("min("))
    return std::to_string(evaluate_count(formula, binding.variables));
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t threads = binding.geometry.block[axis];
    const std::string name = fmt::format(R"(\b(block\.{0}|blockDim\.{0}|block_size_{0}){1})",
                                         "xyz"[axis], axis == 0 ? R"(|\bblock\b(?!\.))" : "");
    formula =
        std::regex_replace(formula, std::regex(fmt::format(R"(\+ block\.{} - 1\))", "xyz"[axis])),
                           fmt::format("+ {})", threads - 1));
    formula = std::regex_replace(formula, std::regex(name), std::to_string(threads));
  }
  return formula;
}

}  // namespace

std::string as_dim3(const Formulas& extents) {
  const int used = extents[2] != "1" ? 3 : (extents[1] != "1" ? 2 : 1);
  return used == 1 ? extents[0]
                   : fmt::format("dim3({})", fmt::join(extents | std::views::take(used), ", "));
}

std::string launch_line(const Program& program, const Plan& plan, const Setting& setting) {
  const Binding binding(plan.sizes, setting);
  Formulas grid;
  Formulas block;
  for (int axis = 0; axis < 3; ++axis) {
    grid[axis] = in_c(setting.grid[axis], plan, binding);
    block[axis] = std::to_string(setting.block[axis]);
  }
  const std::vector<std::string> macros = program.swept_macros(setting.parameters);
  return fmt::format(
      "{}<<<{}, {}{}>>>({});{}", program.instance(setting.parameters), as_dim3(grid),
      as_dim3(block),
      binding.geometry.shared_bytes == 0 ? "" : ", " + in_c(setting.shared, plan, binding),
      fmt::join(plan.arguments | std::views::transform(&Argument::name), ", "),
      macros.empty() ? "" : fmt::format("  // with {}", fmt::join(macros, ", ")));
}

}  // namespace breakeven::tuning
