#include "tune/outputs.hpp"

#include <fmt/format.h>

#include <breakeven/operations.hpp>
#include <cmath>
#include <cstring>

#include "core/shape.hpp"
#include "io/numbers.hpp"
#include "measure/reference.hpp"

namespace breakeven::tune {
namespace {

double root_mean_square(const ConstView& values) {
  double squares = 0;
  for (int64_t i = 0; i < values.shape[0]; ++i) {
    if (const auto value = load_as<double>(values.data, values.dtype, i); std::isfinite(value))
      squares += value * value;
  }
  return std::sqrt(squares / static_cast<double>(values.shape[0]));
}

std::string compare(const Argument& argument, const ConstView& found, const ConstView& known,
                    double relative) {
  if (found.dtype == known.dtype && std::memcmp(found.data, known.data, byte_count(found)) == 0)
    return "";
  const bool is_real = is_float(argument.dtype) || is_float(known.dtype);
  // An entry that is small by cancellation still carries the rounding of its larger terms.
  const double typical = is_real ? root_mean_square(known) : 0;
  std::string text;
  for (int64_t i = 0, shown = 0; i < found.shape[0] && shown < measure::Faults::shown; ++i) {
    const bool is_missing = measure::is_poison(found, i) && !measure::is_poison(known, i);
    if (is_real) {
      const auto x = load_as<double>(found.data, found.dtype, i);
      const auto y = load_as<double>(known.data, known.dtype, i);
      const bool is_near =
          std::isfinite(y) && std::abs(x - y) <= relative * greater(std::abs(y), typical);
      if (!is_missing && (x == y || (std::isnan(x) && std::isnan(y)) || is_near)) continue;
    } else if (load_as<Int128>(found.data, found.dtype, i) ==
               load_as<Int128>(known.data, known.dtype, i)) {
      continue;
    }
    const auto shown_as = [&](const ConstView& values) {
      return measure::is_poison(values, i) ? "unwritten" : io::format_element(values, {i});
    };
    const std::string entry = argument.reduce.empty()
                                  ? fmt::format("{}[{}]", argument.name, i)
                                  : fmt::format("the {} of {}", argument.reduce, argument.name);
    text += fmt::format("{}{} is {} but should be {}", shown++ == 0 ? "the result differs: " : "; ",
                        entry, shown_as(found), shown_as(known));
  }
  return text;
}

}  // namespace

Array reduced(const Argument& argument, const ConstView& values) {
  if (argument.reduce == "sum")
    return sum(values, {std::nullopt, true},
               {.device = Location::host(), .overflow = Overflow::wrap});
  int64_t best = 0;
  const auto at = [&](int64_t i) { return load_as<long double>(values.data, values.dtype, i); };
  for (int64_t i = 1; i < values.shape[0]; ++i) {
    if (std::isnan(at(i)) || (argument.reduce == "max" ? at(i) > at(best) : at(i) < at(best)))
      best = i;
  }
  Array extreme({1}, values.dtype);
  copy(slice(values, 0, best, 1), extreme);
  return extreme;
}

Outputs outputs_of(const Plan& plan, measure::Arrays buffers) {
  Outputs outputs(plan.arguments.size());
  for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
    const Argument& argument = plan.arguments[i];
    if (!argument.is_buffer) continue;
    const View& buffer = buffers[next++];
    if (!argument.is_written) continue;
    outputs[i] =
        argument.reduce.empty() ? Array(buffer.shape, buffer.dtype) : reduced(argument, buffer);
    if (argument.reduce.empty()) copy(buffer, outputs[i]);
  }
  return outputs;
}

int64_t count_unwritten(const Outputs& outputs) {
  int64_t count = 0;
  for (const Array& output : outputs)
    count += output.shape().empty() ? 0 : measure::count_poison(output);
  return count;
}

bool is_trivial(const Outputs& outputs) {
  for (const Array& output : outputs) {
    for (int64_t i = 0; !output.shape().empty() && i < output.shape()[0]; ++i) {
      if (!measure::is_poison(output, i) &&
          load_as<double>(output.view().data, output.dtype(), i) != 0)
        return false;
    }
  }
  return true;
}

std::string differences(const Plan& plan, const Outputs& found, const Outputs& known,
                        int64_t terms) {
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i].shape().empty() || known[i].shape().empty()) continue;
    const Argument& argument = plan.arguments[i];
    // The constant allows for fused products and fast functions; the root, for another order of
    // summing.
    const double roundings = 64 + 4 * std::sqrt(static_cast<double>(terms));
    const double relative =
        plan.tolerance > 0 ? plan.tolerance
                           : roundings * (argument.dtype == DType::float64 ? 0x1p-53 : 0x1p-24);
    if (std::string text = compare(argument, found[i], known[i], relative); !text.empty())
      return text;
  }
  return "";
}

}  // namespace breakeven::tune
