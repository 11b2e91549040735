#include "tune/plan.hpp"

#include <fmt/format.h>
#include <Eigen/Core>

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

uint16_t narrowed(float value, Narrowing narrowing) {
  return narrowing == Narrowing::float16 ? same_bits<uint16_t>(Eigen::half(value))
                                         : same_bits<uint16_t>(Eigen::bfloat16(value));
}

float widened(uint16_t bits, Narrowing narrowing) {
  using Eigen::numext::bit_cast;
  return narrowing == Narrowing::float16 ? static_cast<float>(bit_cast<Eigen::half>(bits))
                                         : static_cast<float>(bit_cast<Eigen::bfloat16>(bits));
}

std::vector<uint8_t> bytes_of(const Argument& argument, const Variables& variables) {
  std::vector<uint8_t> bytes;
  int alignment = 1;
  const auto append = [&](DType dtype, const std::string& formula) {
    uint64_t bits = bits_of(argument.name, formula, dtype, variables);
    const bool narrows = argument.narrowing != Narrowing::none && dtype == DType::float32;
    if (narrows) bits = narrowed(same_bits<float>(static_cast<uint32_t>(bits)), argument.narrowing);
    const int size = narrows ? 2 : size_of(dtype);
    alignment = greater(alignment, size);
    bytes.resize(round_up(std::ssize(bytes), size));
    for (int i = 0; i < size; ++i) bytes.push_back(bits >> 8 * i);
  };
  if (argument.members.empty()) append(argument.dtype, argument.value);
  for (const auto& [dtype, formula] : argument.members) append(dtype, formula);
  bytes.resize(round_up(std::ssize(bytes), alignment));
  return bytes;
}

std::optional<std::pair<double, double>> range_of_fill(const Argument& argument,
                                                       const Variables& variables) {
  const size_t dots = argument.fill.find("..");
  if (dots == std::string::npos) return std::nullopt;
  const auto end = [&](const std::string& formula) {
    bits_of(argument.name, formula, argument.dtype, variables);
    return evaluate(formula, variables);
  };
  const std::pair ends(end(argument.fill.substr(0, dots)), end(argument.fill.substr(dots + 2)));
  if (ends.first > ends.second)
    throw ValueError(fmt::format("--arg {}: the range {} is empty", argument.name, argument.fill));
  return ends;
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
