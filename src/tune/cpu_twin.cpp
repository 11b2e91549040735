#include "tune/cpu_twin.hpp"

#include <fmt/ranges.h>

#include <breakeven/errors.hpp>
#include <regex>

#include "core/text.hpp"
#include "tune/ptx/footprint.hpp"

namespace breakeven::tuning {
namespace {

/// Without what says on which side it lives.
std::string stem_of(const std::string& name) {
  static const std::regex side("^(d|h|g|dev|device|host|gpu|cpu)_|_(d|h|dev|device|host|gpu|cpu)$");
  return std::regex_replace(lowered(name), side, "");
}

bool suits(const Type& type, const Argument& argument, bool by_name) {
  if (type.is_pointer != argument.is_buffer || type.narrowing != argument.narrowing ||
      !argument.members.empty())
    return false;
  if (!type.is_pointer) return type.dtype && is_float(*type.dtype) == is_float(argument.dtype);
  const bool has_type = type.dtype ? type.dtype == argument.dtype
                                   : type.bytes == argument.components * size_of(argument.dtype);
  return has_type && (by_name || !type.is_const || !argument.is_written);
}

std::string size_for(const Function& function, const Declared& parameter, const Plan& plan) {
  for (const auto& [name, value] : plan.sizes) {
    if (stem_of(name) == stem_of(parameter.name)) return name;
  }
  for (const auto& [name, value] : plan.sizes) {
    if (plan.sizes.size() == 1 ||
        (axis_of_name(name) >= 0 && axis_of_name(name) == axis_of_name(parameter.name)))
      return name;
  }
  throw ValueError(fmt::format("--cpu {0}: which size is {1}? Add {1}=N to --size", function.name,
                               parameter.name));
}

}  // namespace

CpuCall match_cpu_function(const Function& function, const Compiled& compiled, const Plan& plan) {
  CpuCall call{function.name, compiled.binary,
               std::vector<CpuArgument>(function.parameters.size())};
  std::vector<bool> is_taken(plan.arguments.size());
  const auto match = [&](bool by_name, const auto& is_wanted) {
    for (size_t i = 0; i < call.arguments.size(); ++i) {
      for (size_t j = 0; j < plan.arguments.size() && call.arguments[i].argument < 0; ++j) {
        if (is_taken[j] || !suits(compiled.parameters[i], plan.arguments[j], by_name) ||
            !is_wanted(i, plan.arguments[j]))
          continue;
        call.arguments[i].argument = static_cast<int>(j);
        is_taken[j] = true;
      }
    }
  };
  match(true, [&](size_t i, const Argument& argument) {
    return function.parameters[i].name == argument.name;
  });
  match(true, [&](size_t i, const Argument& argument) {
    return stem_of(function.parameters[i].name) == stem_of(argument.name);
  });
  match(false, [&](size_t i, const Argument& argument) {
    const int axis = axis_of_name(function.parameters[i].name);
    return !argument.is_buffer && axis >= 0 && axis == axis_of_name(argument.name);
  });
  match(false, [&](size_t i, const Argument&) { return compiled.parameters[i].is_const; });
  match(false, [&](size_t i, const Argument&) { return !compiled.parameters[i].default_value; });

  for (size_t i = 0; i < call.arguments.size(); ++i) {
    const Type& type = compiled.parameters[i];
    CpuArgument& argument = call.arguments[i];
    argument.dtype = type.dtype.value_or(DType::uint8);
    if (argument.argument >= 0) {
      argument.value = plan.arguments[argument.argument].value;
    } else if (type.is_pointer || !type.dtype ||
               (is_float(argument.dtype) && !type.default_value)) {
      throw ValueError(fmt::format("--cpu {}: `{}` matches no parameter of {}, by name or by type",
                                   function.name, function.parameters[i].text, plan.kernel));
    } else {
      argument.value = type.default_value ? fmt::format("{}", *type.default_value)
                                          : size_for(function, function.parameters[i], plan);
    }
  }
  for (size_t j = 0; j < plan.arguments.size(); ++j) {
    if (is_taken[j] || !plan.arguments[j].is_written) continue;
    const bool is_one_number = !plan.arguments[j].reduce.empty() || plan.arguments[j].value == "1";
    if (compiled.result.is_pointer || !compiled.result.dtype || call.result.argument >= 0 ||
        !is_one_number) {
      throw ValueError(fmt::format("--cpu {} neither takes nor returns the kernel's output {}",
                                   function.signature(), plan.arguments[j].name));
    }
    call.result = {static_cast<int>(j), "", *compiled.result.dtype};
  }
  return call;
}

std::string describe(const CpuCall& call, const Plan& plan) {
  std::vector<std::string> names;
  names.reserve(call.arguments.size());
  for (const CpuArgument& each : call.arguments)
    names.push_back(each.argument < 0 ? each.value : plan.arguments[each.argument].name);
  return fmt::format(
      "{}{}({})", call.result.argument < 0 ? "" : plan.arguments[call.result.argument].name + " = ",
      call.name, fmt::join(names, ", "));
}

}  // namespace breakeven::tuning
