#include "tune/worker/outputs.hpp"

#include <fmt/format.h>

#include <breakeven/operations.hpp>
#include <cmath>

#include "core/shape.hpp"
#include "measure/reference.hpp"

namespace breakeven::tuning {

namespace {

Array values_in(const Argument& argument, const ConstView& buffer) {
  Array values(buffer.shape, argument.dtype);
  if (argument.narrowing == Narrowing::none) {
    copy(buffer, values);
    return values;
  }
  measure::poison(values);
  for (int64_t i = 0; i < buffer.shape[0]; ++i) {
    if (!measure::is_poison(buffer, i))
      values.data<float>()[i] =
          widened(static_cast<const uint16_t*>(buffer.data)[i], argument.narrowing);
  }
  return values;
}

double allowance_for(const Argument& argument, int64_t terms) {
  if (argument.narrowing == Narrowing::none)
    return measure::rounding_allowance(argument.dtype, terms);
  // Two units in the last place: such sums are kept wider, and rounded once.
  return argument.narrowing == Narrowing::float16 ? 0x1p-9 : 0x1p-6;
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
    outputs[i] = values_in(argument, buffer);
    if (!argument.reduce.empty()) outputs[i] = reduced(argument, outputs[i]);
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
    const double relative = plan.tolerance > 0 ? plan.tolerance : allowance_for(argument, terms);
    const std::string name = argument.reduce.empty()
                                 ? argument.name
                                 : fmt::format("the {} of {}", argument.reduce, argument.name);
    if (std::string text = measure::disagreement(name, found[i], known[i], relative); !text.empty())
      return text;
  }
  return "";
}

}  // namespace breakeven::tuning
