#include "tune/expression.hpp"

#include <fmt/ranges.h>

#include <array>
#include <breakeven/errors.hpp>
#include <charconv>
#include <cmath>
#include <functional>
#include <ranges>

#include <algorithm>
#include "core/text.hpp"

namespace breakeven::tuning {
namespace {

constexpr size_t max_length = 1000;

/// C's, from the loosest.
enum Precedence : std::uint8_t {
  either,
  both,
  bit_or,
  bit_xor,
  bit_and,
  equality,
  order,
  shift,
  term,
  factor,
  power
};

struct Operator {
  std::string_view sign;
  Precedence rank;
  double (*apply)(double, double);
};

template <class Operation>
double plainly(double a, double b) {
  return Operation()(a, b);
}

/// Anything but whole numbers gives NaN.
template <class Operation>
double on_bits(double a, double b) {
  const auto has_bits = [](double x) { return std::abs(x) <= 0x1p53 && x == std::floor(x); };
  if (!has_bits(a) || !has_bits(b)) return std::nan("");
  return static_cast<double>(
      Operation()(static_cast<std::int64_t>(a), static_cast<std::int64_t>(b)));
}

// A sign stands before any other that it starts with.
constexpr auto operators = std::to_array<Operator>({
    {"||", either, plainly<std::logical_or<>>},
    {"or ", either, plainly<std::logical_or<>>},
    {"&&", both, plainly<std::logical_and<>>},
    {"and ", both, plainly<std::logical_and<>>},
    {"|", bit_or, on_bits<std::bit_or<>>},
    {"^", bit_xor, on_bits<std::bit_xor<>>},
    {"&", bit_and, on_bits<std::bit_and<>>},
    {"<<", shift, [](double a, double b) { return a * std::exp2(b); }},
    {">>", shift, [](double a, double b) { return std::floor(a / std::exp2(b)); }},
    {"==", equality, plainly<std::equal_to<>>},
    {"!=", equality, plainly<std::not_equal_to<>>},
    {"<=", order, plainly<std::less_equal<>>},
    {">=", order, plainly<std::greater_equal<>>},
    {"<", order, plainly<std::less<>>},
    {">", order, plainly<std::greater<>>},
    {"+", term, plainly<std::plus<>>},
    {"-", term, plainly<std::minus<>>},
    {"**", power, [](double a, double b) { return std::pow(a, b); }},
    {"*", factor, plainly<std::multiplies<>>},
    {"//", factor, [](double a, double b) { return std::floor(a / b); }},
    {"/", factor, plainly<std::divides<>>},
    {"%", factor, [](double a, double b) { return std::fmod(a, b); }},
});

constexpr auto type_sizes = std::to_array<std::pair<std::string_view, double>>({{"char", 1},
                                                                                {"short", 2},
                                                                                {"half", 2},
                                                                                {"int", 4},
                                                                                {"unsigned", 4},
                                                                                {"unsigned int", 4},
                                                                                {"float", 4},
                                                                                {"long", 8},
                                                                                {"long long", 8},
                                                                                {"size_t", 8},
                                                                                {"double", 8},
                                                                                {"float2", 8},
                                                                                {"float4", 16}});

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
    const double value = conditional().value;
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

  Number conditional() {
    const Number condition = binary(either);
    if (!take("?")) return condition;
    const Number yes = conditional();
    expect(":");
    const Number no = conditional();
    if (std::isnan(condition.value)) return condition;
    return {condition.value != 0 ? yes.value : no.value, yes.is_whole && no.is_whole};
  }

  Number binary(int least_rank) {
    Number left = primary();
    while (true) {
      rest_ = trimmed(rest_);
      const auto* found = std::ranges::find_if(
          operators, [&](const Operator& each) { return rest_.starts_with(each.sign); });
      if (found == operators.end() || found->rank < least_rank) return left;
      take(found->sign);
      const Number right = binary(found->rank == power ? power : found->rank + 1);
      if (found->rank >= bit_or && found->rank <= bit_and && !(left.is_whole && right.is_whole))
        fail(fmt::format("'{}' needs whole numbers", found->sign));
      left = {found->apply(left.value, right.value),
              found->rank < shift || (left.is_whole && right.is_whole)};
      if (found->sign == "/" && left.is_whole && ceilings_ == 0)
        left.value = std::trunc(left.value);
    }
  }

  Number primary() {
    if (take("-")) {
      const Number inner = binary(power);
      return {-inner.value, inner.is_whole};
    }
    if (take("+")) return binary(power);
    if (take("~")) return {on_bits<std::bit_xor<>>(binary(power).value, -1), true};
    if (take("not ")) return {binary(bit_or).value == 0 ? 1.0 : 0.0, true};
    if (take("!")) return {primary().value == 0 ? 1.0 : 0.0, true};
    if (take("(")) {
      const Number inner = conditional();
      expect(")");
      return inner;
    }
    if (!rest_.empty() && (std::isalpha(rest_[0] & 0x7f) != 0 || rest_[0] == '_')) return named();
    return literal();
  }

  Number literal() {
    for (const std::string_view base : {"2^", "10^"}) {
      if (rest_.starts_with(base) && rest_.find_first_of("0123456789", base.size()) == base.size())
        fail("'^' is C's exclusive or; write ** for a power, or put spaces around the '^'");
    }
    const bool is_hex = take("0x") || take("0X");
    double value = 0;
    const auto [end, status] =
        std::from_chars(rest_.begin(), rest_.end(), value,
                        is_hex ? std::chars_format::hex : std::chars_format::general);
    if (status != std::errc{}) fail("a number or a name is missing");
    const bool has_point = std::find(rest_.begin(), end, '.') != end;
    rest_ = {end, rest_.end()};
    rest_.remove_prefix(std::min(rest_.find_first_not_of("fFuUlL"), rest_.size()));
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
    for (const auto& [type, bytes] : type_sizes) {
      if (function == "sizeof" && take(fmt::format("{})", type))) return {bytes, true};
    }
    if (function != "ceil" && function != "min" && function != "max")
      fail(function + " is not one of ceil, min, max and sizeof of a plain type");
    ceilings_ += function == "ceil" ? 1 : 0;
    Number result = conditional();
    if (function == "ceil") {
      --ceilings_;
      result = {std::ceil(result.value), true};
    }
    while (function != "ceil" && take(",")) {
      const Number other = conditional();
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

}  // namespace breakeven::tuning
