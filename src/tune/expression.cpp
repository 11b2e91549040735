#include "tune/expression.hpp"

#include <fmt/ranges.h>

#include <array>
#include <breakeven/errors.hpp>
#include <charconv>
#include <cmath>
#include <ranges>

#include <algorithm>
#include "core/text.hpp"

namespace breakeven::tune {
namespace {

constexpr size_t max_length = 1000;

struct Operator {
  std::string_view sign;
  int rank;
  double (*apply)(double, double);
};

// A sign stands before any other that it starts with.
constexpr auto operators = std::to_array<Operator>({
    {"||", 1, [](double a, double b) -> double { return a != 0 || b != 0; }},
    {"or ", 1, [](double a, double b) -> double { return a != 0 || b != 0; }},
    {"&&", 2, [](double a, double b) -> double { return a != 0 && b != 0; }},
    {"and ", 2, [](double a, double b) -> double { return a != 0 && b != 0; }},
    {"<<", 4, [](double a, double b) { return a * std::exp2(b); }},
    {">>", 4, [](double a, double b) { return std::floor(a / std::exp2(b)); }},
    {"==", 3, [](double a, double b) -> double { return a == b; }},
    {"!=", 3, [](double a, double b) -> double { return a != b; }},
    {"<=", 3, [](double a, double b) -> double { return a <= b; }},
    {">=", 3, [](double a, double b) -> double { return a >= b; }},
    {"<", 3, [](double a, double b) -> double { return a < b; }},
    {">", 3, [](double a, double b) -> double { return a > b; }},
    {"+", 5, [](double a, double b) { return a + b; }},
    {"-", 5, [](double a, double b) { return a - b; }},
    {"**", 7, [](double a, double b) { return std::pow(a, b); }},
    {"^", 7, [](double a, double b) { return std::pow(a, b); }},
    {"*", 6, [](double a, double b) { return a * b; }},
    {"//", 6, [](double a, double b) { return std::floor(a / b); }},
    {"/", 6, [](double a, double b) { return a / b; }},
    {"%", 6, [](double a, double b) { return std::fmod(a, b); }},
});

/// CUDA's and Kernel Tuner's names for a launch's extents, as ours.
std::string canonical(std::string_view name) {
  for (const auto& [other, ours] :
       {std::pair{"blockDim.", "block."}, {"block_size_", "block."}, {"gridDim.", "grid."}}) {
    if (name.starts_with(other) && name.size() == std::string_view(other).size() + 1)
      return ours + std::string(1, name.back());
  }
  return name == "block" || name == "grid" ? std::string(name) + ".x" : std::string(name);
}

class Parser {
 public:
  /// With no variables, it only collects their names.
  Parser(std::string_view text, const Variables* variables)
      : text_(text), rest_(text), variables_(variables) {}

  double whole() {
    if (text_.size() > max_length) fail("it is too long");
    const double value = binary(1).value;
    if (!trimmed(rest_).empty()) fail(fmt::format("{:?} is not understood", trimmed(rest_)));
    return value;
  }

  std::set<std::string> names;

 private:
  struct Number {
    double value;
    bool is_whole;
  };

  [[noreturn]] void fail(const std::string& cause) const {
    throw ValueError(fmt::format("in {:?}, {}", text_.substr(0, 80), cause));
  }

  bool take(std::string_view sign) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(sign.size());
    return true;
  }

  void expect(std::string_view sign) {
    if (!take(sign)) fail(fmt::format("a '{}' is missing", sign));
  }

  Number binary(int least_rank) {
    Number left = primary();
    while (true) {
      rest_ = trimmed(rest_);
      const auto* found = std::ranges::find_if(
          operators, [&](const Operator& each) { return rest_.starts_with(each.sign); });
      if (found == operators.end() || found->rank < least_rank) return left;
      take(found->sign);
      const Number right = binary(found->rank + 1);
      left = {found->apply(left.value, right.value), left.is_whole && right.is_whole};
      if (found->sign == "/" && left.is_whole && ceilings_ == 0)
        left.value = std::trunc(left.value);
    }
  }

  Number primary() {
    if (take("-")) {
      const Number inner = binary(7);
      return {-inner.value, inner.is_whole};
    }
    if (take("not ")) return {binary(3).value == 0 ? 1.0 : 0.0, true};
    if (take("!")) return {primary().value == 0 ? 1.0 : 0.0, true};
    if (take("(")) {
      const Number inner = binary(1);
      expect(")");
      return inner;
    }
    if (!rest_.empty() && (std::isalpha(rest_[0] & 0x7f) != 0 || rest_[0] == '_')) return named();
    double value = 0;
    const auto [end, status] = std::from_chars(rest_.begin(), rest_.end(), value);
    if (status != std::errc{}) fail("a number or a name is missing");
    const bool has_point = std::find(rest_.begin(), end, '.') != end;
    rest_ = {end, rest_.end()};
    if (rest_.starts_with('f')) rest_.remove_prefix(1);
    return {value, !has_point && value == std::floor(value)};
  }

  Number named() {
    const auto* end = std::ranges::find_if(
        rest_, [](char c) { return std::isalnum(c & 0x7f) == 0 && c != '_' && c != '.'; });
    const std::string name = canonical({rest_.begin(), end});
    rest_ = {end, rest_.end()};
    if (name == "true" || name == "false") return {name == "true" ? 1.0 : 0.0, true};
    if (take("(")) return call(name);
    names.insert(name);
    if (variables_ == nullptr) return {1, true};
    const auto found = variables_->find(name);
    if (found == variables_->end())
      fail(fmt::format("{} is not one of: {}", name,
                       fmt::join(std::views::keys(*variables_), ", ")));
    return {found->second, found->second == std::floor(found->second)};
  }

  Number call(const std::string& function) {
    if (function != "ceil" && function != "min" && function != "max")
      fail(function + " is not one of ceil, min and max");
    ceilings_ += function == "ceil" ? 1 : 0;
    Number result = binary(1);
    if (function == "ceil") {
      --ceilings_;
      result = {std::ceil(result.value), true};
    }
    while (function != "ceil" && take(",")) {
      const Number other = binary(1);
      if ((other.value < result.value) == (function == "min")) result = other;
    }
    expect(")");
    return result;
  }

  std::string_view text_;
  std::string_view rest_;
  const Variables* variables_;
  int ceilings_ = 0;
};

}  // namespace

double evaluate(std::string_view expression, const Variables& variables) {
  const double value = Parser(expression, &variables).whole();
  if (!std::isfinite(value)) throw ValueError(fmt::format("{:?} has no finite value", expression));
  return value;
}

std::int64_t evaluate_count(std::string_view expression, const Variables& variables) {
  const double value = evaluate(expression, variables);
  if (value != std::floor(value) || std::abs(value) > 0x1p53) {
    throw ValueError(
        fmt::format("{:?} is {}, and must be a whole number of at most 2^53", expression, value));
  }
  return static_cast<std::int64_t>(value);
}

std::set<std::string> names_in(std::string_view expression) {
  Parser parser(expression, nullptr);
  parser.whole();
  return std::move(parser.names);
}

}  // namespace breakeven::tune
