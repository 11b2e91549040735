// What the user says of a kernel's parameters, in --arg and --expect.
#include <fmt/format.h>

#include <breakeven/files.hpp>

#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "ops/arrays.hpp"
#include "tune/arguments.hpp"

namespace breakeven::tuning {

void Arguments::set_constants_apart() {
  const size_t first = function_.parameters.size();
  for (size_t i = first; i < plan.arguments.size(); ++i) {
    const auto& [symbol, bytes] = compiled_.kernel.unset_constants[i - first];
    Argument& constant = plan.constants.emplace_back(plan.arguments[i]);
    constant.value = symbol;
    if (!filled_.contains(i) && constant.data_file.empty()) {
      doubts_.push_back(fmt::format(
          "the constant {0} is set by no code here; add --arg {0}={1}fill:random, or a file",
          constant.name, types_[i].dtype ? "" : "type:float32,"));
    } else if (constant.given_count > 0 &&
               constant.given_count * size_of(constant.dtype) != bytes) {
      throw ValueError(fmt::format("{} is given {} values, but holds {}", constant.name,
                                   constant.given_count, bytes / size_of(constant.dtype)));
    }
  }
  plan.arguments.resize(first);
}

size_t Arguments::find(std::string_view name) const {
  const auto found = std::ranges::find(plan.arguments, name, &Argument::name);
  if (found == plan.arguments.end())
    throw ValueError(fmt::format("{} has no parameter {}", function_.signature(), name));
  return found - plan.arguments.begin();
}

bool Arguments::is_struct(size_t parameter) const {
  const Argument& argument = plan.arguments[parameter];
  return !argument.is_buffer && (!types_[parameter].dtype || argument.components != 1);
}

void Arguments::set_members(size_t parameter, std::string_view spec) {
  Argument& argument = plan.arguments[parameter];
  argument.members.clear();
  for (const std::string_view member : split(spec, ",")) {
    const size_t colon = member.find(':');
    if (colon == std::string_view::npos && !types_[parameter].dtype)
      throw ValueError(
          fmt::format("--arg {}: {:?} needs its type, as in int32:5", argument.name, member));
    argument.members.emplace_back(colon == std::string_view::npos
                                      ? argument.dtype
                                      : parse_dtype(trimmed(member.substr(0, colon))),
                                  trimmed(member.substr(colon + 1)));
  }
  Argument zeros = argument;
  for (auto& [dtype, formula] : zeros.members) formula = "0";
  if (const auto bytes = std::ssize(bytes_of(zeros, {})); bytes != types_[parameter].bytes) {
    throw ValueError(fmt::format("--arg {}: those members take {} bytes, but `{}` has {}",
                                 argument.name, bytes, function_.parameters[parameter].text,
                                 types_[parameter].bytes));
  }
}

void Arguments::apply(size_t parameter, std::string_view spec) {
  Argument& argument = plan.arguments[parameter];
  if (is_struct(parameter)) return set_members(parameter, spec);
  if (!argument.is_buffer) {
    names_in(spec);  // refuses what is not a formula
    argument.value = spec;
    return;
  }
  while (!(spec = trimmed(spec)).empty()) {
    size_t end = 0;
    for (int depth = 0; end < spec.size() && (spec[end] != ',' || depth > 0); ++end)
      depth += spec[end] == '(' ? 1 : (spec[end] == ')' ? -1 : 0);
    const std::string_view item = trimmed(spec.substr(0, end));
    const std::string_view key = item.substr(0, item.find(':'));
    const std::string value(trimmed(item.substr(std::min(key.size() + 1, item.size()))));
    const bool is_range = value.find("..") != std::string::npos;
    std::error_code error;
    if (item == "in" || item == "out" || item == "inout" || item == "both") {
      argument.is_read = item != "out";
      argument.is_written = item != "in";
      directed_.insert(parameter);
    } else if (key == "len" && !value.empty()) {
      argument.value = value;
    } else if ((key == "fill" && !value.empty()) || (key == "sorted" && is_range)) {
      argument.fill = value == "zero" || value == "zeros" ? "0" : value;
      argument.is_sorted = key == "sorted";
      if (value != "random" && value != "normal" && value != "index" && !is_range)
        bits_of(argument.name, argument.fill, argument.dtype, {});
      filled_.insert(parameter);
    } else if (key == "reduce" && (value == "sum" || value == "min" || value == "max")) {
      argument.reduce = value;
    } else if (key == "type") {
      argument.narrowing = Narrowing::none;
      argument.dtype = parse_dtype(value);
      argument.components = greater(1, types_[parameter].bytes / size_of(argument.dtype));
      filled_.insert(parameter);
    } else if (key == "file" || std::filesystem::exists(spec, error)) {
      const Array values =
          load(std::string(key == "file" ? trimmed(spec.substr(key.size() + 1)) : spec));
      argument.data_file = store(argument, values, "data");
      argument.given_count = element_count(values.shape());
      return;
    } else {
      throw ValueError(
          fmt::format("--arg {}: {:?} is not one of in, out, inout, len:FORMULA, "
                      "fill:random|normal|index|NUMBER|LOW..HIGH, sorted:LOW..HIGH, "
                      "reduce:sum|min|max, type:T, or a file",
                      argument.name, item));
    }
    spec.remove_prefix(std::min(end + 1, spec.size()));
  }
}

std::string Arguments::store(const Argument& argument, const ConstView& values,
                             const char* role) const {
  if (!argument.is_buffer || element_count(values.shape) == 0)
    throw ValueError(
        fmt::format("{} cannot take {} of shape {}", argument.name, role, to_string(values.shape)));
  const Array dense = cast(values, argument.dtype);
  const std::string path =
      fmt::format("{}/{}-{}", plan.folder, role, &argument - plan.arguments.data());
  write_file(path,
             {static_cast<const char*>(dense.view().data), static_cast<size_t>(byte_count(dense))});
  return path;
}

void Arguments::expect(std::string_view name, const ConstView& values) {
  Argument& argument = plan.arguments[find(name)];
  argument.expected_file = store(argument, values, "expected values");
}

}  // namespace breakeven::tuning
