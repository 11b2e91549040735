#include "tune/plan.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>
#include <charconv>

#include "numeric/range.hpp"

namespace breakeven::tuning {

Variables variables_of(const Sizes& sizes, const Parameters& parameters) {
  Variables variables(sizes.begin(), sizes.end());
  for (const auto& [name, text] : parameters) {
    try {
      variables[name] = evaluate(text, {});
    } catch (const ValueError&) {
      variables.erase(name);  // a type, say
    }
  }
  return variables;
}

void set_extents(Variables& variables, const char* name, const std::array<int64_t, 3>& extents) {
  for (int axis = 0; axis < 3; ++axis)
    variables[fmt::format("{}.{}", name, "xyz"[axis])] = static_cast<double>(extents[axis]);
}

Binding::Binding(const Sizes& sizes, const Setting& setting)
    : variables(variables_of(sizes, setting.parameters)), geometry{.block = setting.block} {
  set_extents(variables, "block", setting.block);
  for (int axis = 0; axis < 3; ++axis)
    geometry.grid[axis] = evaluate_count(setting.grid[axis], variables);
  set_extents(variables, "grid", geometry.grid);
  geometry.shared_bytes = evaluate_count(setting.shared, variables);
  if (geometry.shared_bytes < 0)
    throw ValueError(fmt::format("the shared memory, {}, is negative", setting.shared));
}

int64_t Binding::count_of(const Argument& buffer) const {
  if (buffer.given_count > 0) return buffer.given_count;
  const double count = evaluate(buffer.value, variables) * buffer.components;
  if (count < 0 || count > 0x1p48)
    throw ValueError(fmt::format("{} would hold {} values", buffer.name, count));
  return greater<int64_t>(1, static_cast<int64_t>(count));
}

uint64_t bits_of(const std::string& name, const std::string& formula, DType dtype,
                 const Variables& variables) {
  if (dtype == DType::float32)
    return same_bits<uint32_t>(static_cast<float>(evaluate(formula, variables)));
  if (dtype == DType::float64) return same_bits<uint64_t>(evaluate(formula, variables));
  // A plain number, such as a seed, may have more bits than a formula keeps.
  uint64_t plain = 0;
  const auto [end, status] =
      std::from_chars(formula.data(), formula.data() + formula.size(), plain);
  const Int128 value =
      status == std::errc{} && *end == '\0' ? Int128{plain} : evaluate_count(formula, variables);
  if (!range_of(dtype).contains({value, value}))
    throw ValueError(
        fmt::format("{} is {}, which its type {} cannot hold", name, value, name_of(dtype)));
  return static_cast<uint64_t>(value);
}

}  // namespace breakeven::tuning
