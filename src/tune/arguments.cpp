#include "tune/arguments.hpp"

#include <fmt/ranges.h>

#include <breakeven/operations.hpp>
#include <ranges>
#include <regex>

#include <breakeven/files.hpp>
#include "core/shape.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "io/numbers.hpp"
#include "observe/symbols.hpp"

namespace breakeven::tuning {
namespace {

bool is_size_like(const std::string& name) {
  static const std::regex pattern(
      "[nmkhwd]|n[xyz]|n[0-9]|ld[abc]|(n_|num).*|n?(elem|element|item|point|sample|pixel|value)s|"
      "total.*|.*(size|len|length|count|dim[xyz]?|width|height|depth|rows|cols|columns)(_?[a-z0-9])"
      "?",
      std::regex::icase);
  static const std::regex other(".*(block|tile|thread|step|iter|kernel|mask|filter|bin|window).*",
                                std::regex::icase);
  return std::regex_match(name, pattern) && !std::regex_match(name, other);
}

bool follows_launch(const std::string& formula) {
  return std::ranges::any_of(names_in(formula), [](const std::string& name) {
    return name.find('.') != std::string::npos;
  });
}

std::string variable_name(const std::string& symbol) {
  const std::string name = observing::Signature::of(symbol).name;
  return name.substr(name.rfind(':') + 1);
}

}  // namespace

Arguments::Arguments(const KernelFile& request, const Program& program, const Compiled& compiled)
    : plan{.kernel = program.function().name,
           .tolerance = request.tolerance.value_or(0),
           .kernel_timeout = request.timeout.value_or(10),
           .cpu_timeout = request.timeout.value_or(60),
           .folder = program.folder()},
      request_(request),
      function_(program.function()),
      compiled_(compiled),
      types_(compiled.parameters),
      origins_(function_.parameters.size(), "given") {
  const Function& function = function_;
  for (size_t i = 0; i < function.parameters.size(); ++i) {
    const Type& type = compiled.parameters[i];
    Argument& argument =
        plan.arguments.emplace_back(Argument{.name = function.parameters[i].name,
                                             .dtype = type.dtype.value_or(DType::uint8),
                                             .is_buffer = type.is_pointer,
                                             .narrowing = type.narrowing});
    argument.components = type.bytes / size_of(argument.stored_dtype());
    // Its number means nothing, but keeps it from being taken for a size.
    if (is_struct(i)) argument.value = "0";
  }
  // While the flags are read, constants count as buffers.
  for (const auto& [symbol, bytes] : compiled.kernel.unset_constants) {
    const std::string name = variable_name(symbol);
    const DType dtype =
        types_.emplace_back(Type{.dtype = program.element_type(name)}).dtype.value_or(DType::uint8);
    plan.arguments.push_back({name, dtype, "", true});
  }
  for (const std::string& arg : request.args) {
    const auto [name, spec] = split_setting(arg, "--arg");
    apply(find(name), spec);
  }
  for (size_t i = 0; i < request.given.size(); ++i) {
    const GivenValue& given = request.given[i];
    if (given.name.empty() && i >= function.parameters.size())
      throw TypeError(fmt::format("{} takes {}", function.name,
                                  count_of(std::ssize(function.parameters), "argument")));
    give(given.name.empty() ? i : find(given.name), given.values);
  }
  set_constants_apart();
  for (size_t i = 0; i < plan.arguments.size(); ++i) {
    if (!is_struct(i) || !plan.arguments[i].members.empty()) continue;
    doubts_.push_back(fmt::format("`{}` has no value; add its members in order, as in --arg {}={}",
                                  function.parameters[i].text, plan.arguments[i].name,
                                  types_[i].dtype ? "1,2" : "int32:5,float32:0.5"));
  }
  for (const std::string& each : request.expects) {
    const auto [name, path] = split_setting(each, "--expect");
    expect(name, load(std::string(path)));
  }
  for (const GivenValue& each : request.expected) expect(each.name, each.values);
  bind_sizes();
}

void Arguments::give(size_t parameter, const ConstView& values) {
  Argument& argument = plan.arguments[parameter];
  if (!argument.is_buffer) {
    if (!values.shape.empty() || values.location.is_gpu())
      throw TypeError(fmt::format("{} is a number, and cannot take an array", argument.name));
    argument.value = io::format_element(values, {});
    if (is_size_like(argument.name) && !is_float(argument.dtype)) {
      plan.sizes.emplace_back(argument.name,
                              Size::parse(argument.name + "=" + argument.value).extents[0]);
      argument.value = argument.name;
    }
    return;
  }
  if (!types_[parameter].dtype) {
    argument.dtype = values.dtype;
    argument.components = greater(1, types_[parameter].bytes / size_of(values.dtype));
  }
  if (values.dtype != argument.dtype || values.shape.empty()) {
    throw TypeError(fmt::format(
        "`{}` needs an array of {}, not {} of {}",
        parameter < function_.parameters.size() ? function_.parameters[parameter].text
                                                : argument.name,
        name_of(argument.dtype), values.shape.empty() ? "a number" : "one", name_of(values.dtype)));
  }
  argument.data_file = store(argument, values, "data");
  argument.given_count = element_count(values.shape);
}

bool Arguments::is_open_integer(size_t parameter) const {
  const Argument& argument = plan.arguments[parameter];
  return !argument.is_buffer && argument.value.empty() && !is_float(argument.dtype) &&
         argument.dtype != DType::boolean && !compiled_.parameters[parameter].default_value;
}

void Arguments::bind_positional_sizes(const std::vector<std::string>& names) {
  const Dims& extents = request_.size.extents;
  const bool is_flat = names.size() == 1 && !compiled_.kernel.uses_axis(1);
  for (const std::string& name : names) {
    int place = extents.size() <= 1 || is_flat ? 0 : axis_of_name(name);
    if (extents.size() == 3 && name.size() == 1)
      place = static_cast<int>(std::string_view("mknMKN").find(name) % 3);
    if (place < 0 || place >= greater(1, extents.size()) ||
        (extents.size() > 1 && !is_flat && std::ssize(names) != extents.size())) {
      doubts_.push_back(fmt::format("which size is {}? Name them, as in --size {}=1000", name,
                                    fmt::join(names, "=1000,")));
      place = 0;
    }
    plan.sizes.emplace_back(
        name, extents.empty() ? 0 : (is_flat ? element_count(extents) : extents[place]));
  }
}

void Arguments::bind_sizes() {
  const Size& size = request_.size;
  for (size_t i = 0; i < size.names.size(); ++i) {
    std::string name = size.names[i];
    for (Argument& argument : plan.arguments) {
      const bool is_named =
          argument.name == name || (lowered(argument.name) == lowered(name) &&
                                    std::ranges::count(plan.arguments, name, &Argument::name) == 0);
      if (is_named && !argument.is_buffer && argument.value.empty())
        argument.value = name = argument.name;
    }
    plan.sizes.emplace_back(name, size.extents[static_cast<int>(i)]);
  }
  std::vector<std::string> open;
  std::vector<std::string> steering;
  for (size_t i = 0; i < plan.arguments.size(); ++i) {
    if (is_open_integer(i) && is_size_like(plan.arguments[i].name))
      open.push_back(plan.arguments[i].name);
    if (is_open_integer(i) && compiled_.kernel.uses[i].steers)
      steering.push_back(plan.arguments[i].name);
  }
  if (open.empty() && plan.sizes.empty() && steering.size() == 1) open = steering;
  for (const std::string& name : open) {
    plan.arguments[find(name)].value = name;
    if (!plan.sizes.empty())
      doubts_.push_back(
          fmt::format("{0} has no value; add {0}=N to --size, or give --arg {0}=N", name));
  }
  if (open.empty() && plan.sizes.empty()) {
    open = size.extents.size() > 1 && compiled_.kernel.uses_axis(1)
               ? std::vector<std::string>{"width", "height", "depth"}
               : std::vector<std::string>{"size"};
    open.resize(std::min<size_t>(open.size(), greater(1, size.extents.size())));
  }
  if (size.names.empty()) bind_positional_sizes(open);
  for (const std::string& name : size.names.empty() ? std::vector<std::string>() : open)
    plan.sizes.emplace_back(name, 1);

  for (size_t i = 0; i < plan.arguments.size(); ++i) {
    Argument& argument = plan.arguments[i];
    if (argument.value == argument.name) origins_[i] = "a size";
    if (argument.is_buffer || !argument.value.empty()) continue;
    if (is_open_integer(i) && compiled_.kernel.uses[i].steers) {
      doubts_.push_back(
          fmt::format("{0} steers a loop or an index, and does not look like a size; add --arg "
                      "{0}=VALUE, or {0}=N to --size",
                      argument.name));
    }
    const std::optional<double>& preset = compiled_.parameters[i].default_value;
    argument.value = preset ? fmt::format("{}", *preset) : (is_float(argument.dtype) ? "0.5" : "1");
    origins_[i] = preset ? "its default" : "assumed";
  }
}

void Arguments::learn_buffer(size_t parameter, const Footprint::Reach& reach, bool is_complete,
                             bool is_guarded) {
  Argument& argument = plan.arguments[parameter];
  const ptx::Use& use = compiled_.kernel.uses[parameter];
  const bool is_touched =
      reach.follows_data || std::ranges::any_of(reach.elements, &Observation::value);
  if (!directed_.contains(parameter)) {
    argument.is_written =
        (use.is_written && !(compiled_.parameters[parameter].is_const && reach.follows_data)) ||
        use.is_accumulated;
    argument.is_read = !argument.is_written || use.is_accumulated ||
                       (use.is_read && (reach.reads_first || !is_touched));
  }
  if (use.is_accumulated && !filled_.contains(parameter)) argument.fill = "0";
  if (!compiled_.parameters[parameter].dtype && argument.is_read && argument.data_file.empty() &&
      !filled_.contains(parameter)) {
    doubts_.push_back(
        fmt::format("what `{0}` holds is unknown; add --arg {1}=type:float32 or --arg {1}=fill:0",
                    function_.parameters[parameter].text, argument.name));
  }
  if (use.holds_indices && argument.is_read && !use.is_accumulated && !is_float(argument.dtype) &&
      types_[parameter].dtype && argument.data_file.empty() && !filled_.contains(parameter)) {
    doubts_.push_back(
        fmt::format("{0} holds indices; add --arg {0}=fill:0..LAST, or for offsets --arg "
                    "{0}=sorted:0..LAST, or a file",
                    argument.name));
  }
  if (argument.value.empty()) {
    std::vector<std::string> names;
    std::ranges::copy(std::views::keys(plan.sizes), std::back_inserter(names));
    std::optional<std::string> length = use.steers || use.is_read || use.is_written
                                            ? std::nullopt
                                            : std::optional<std::string>("1");
    if (is_complete && !reach.follows_data &&
        std::ranges::all_of(reach.elements, &Observation::value)) {
      for (const char* blocks : {"grid.x", "grid.x*grid.y", "grid.y"}) {
        if (!length && !argument.is_read && gives_exactly(blocks, reach.elements) &&
            !fit_length(reach.elements, names))
          length = blocks;
      }
      if (!length) length = fit_length(reach.elements, names);
      // With no bounds check, a multiple of the sizes more likely means that the grid is too large.
      if (length && !is_guarded && compiled_.kernel.uses_axis(1) &&
          std::isdigit((*length)[0]) != 0 && length->find('*') != std::string::npos)
        length.reset();
    }
    if (!length && argument.given_count == 0) {
      doubts_.push_back(fmt::format(
          "the length of {0} {1}; add --arg '{0}=len:FORMULA', such as len:{2}", argument.name,
          reach.follows_data ? "cannot be known, since it is indexed by data"
                             : "follows no simple formula of the sizes",
          names[0]));
    }
    argument.value = length.value_or(std::to_string(argument.given_count / argument.components));
  }
  if (!follows_launch(argument.value)) return;
  if (argument.reduce.empty() && argument.is_written) argument.reduce = "sum";
  if (!argument.is_read) argument.given_count = 0;
}

void Arguments::choose_sizes(const Setting& setting) {
  const auto binding_at = [&](int64_t size) {
    for (auto& each : plan.sizes) each.second = size;
    return Binding(plan.sizes, setting);
  };
  const auto follows_sizes = [](const Argument& argument) {
    return argument.given_count > 0 && !names_in(argument.value).empty();
  };
  if (const auto given = std::ranges::find_if(plan.arguments, follows_sizes);
      given != plan.arguments.end()) {
    if (plan.sizes.size() > 1)
      doubts_.push_back(fmt::format("the data do not settle the sizes; add --size {}=N",
                                    fmt::join(std::views::keys(plan.sizes), "=N,")));
    const auto fits = [&](int64_t size) {
      return evaluate(given->value, binding_at(size).variables) * given->components <=
             static_cast<double>(given->given_count);
    };
    int64_t size = 1;
    for (int64_t step = std::bit_floor<uint64_t>(given->given_count) * 4; step > 0; step /= 2)
      size += step < (1 << 17) || given->value.find('*') == std::string::npos
                  ? step * fits(size + step)
                  : 0;
    binding_at(size);
    return;
  }
  // The first that gives small buffers: for a vector, a matrix or a volume.
  for (const int64_t size : {1 << 22, 1 << 10, 1 << 7, 1 << 5}) {
    Variables variables = variables_of(plan.sizes, setting.parameters);
    for (const auto& each : plan.sizes) variables[each.first] = static_cast<double>(size);
    const auto is_small = [&](const Argument& argument) {
      return !argument.is_buffer || follows_launch(argument.value) ||
             evaluate(argument.value, variables) <= 0x1p27;
    };
    if (std::ranges::all_of(plan.arguments, is_small) || size == 1 << 5) {
      binding_at(size);
      return;
    }
  }
}

void Arguments::learn(const Footprint::Reaches& reaches, const Setting& setting, bool is_guarded) {
  plan.loops = reaches.loops;
  for (size_t i = 0; i < plan.arguments.size(); ++i) {
    if (plan.arguments[i].is_buffer)
      learn_buffer(i, reaches.buffers[i], reaches.is_complete, is_guarded);
  }
  if (plan.sizes[0].second == 0) choose_sizes(setting);
  if (std::ranges::none_of(plan.arguments, &Argument::is_written))
    doubts_.emplace_back("no buffer is seen to be written; add --arg NAME=out");
  if (!doubts_.empty()) return;
  const Binding binding(plan.sizes, setting);
  for (const Argument& argument : plan.arguments) {
    if (!argument.is_buffer) {
      bytes_of(argument, binding.variables);
      continue;
    }
    range_of_fill(argument, variables_of(plan.sizes, {}));
    const auto needed =
        static_cast<int64_t>(evaluate(argument.value, binding.variables)) * argument.components;
    if (argument.given_count > 0 && argument.given_count < needed) {
      throw ValueError(fmt::format("{} is given {} values, but the kernel needs {} = {}",
                                   argument.name, argument.given_count, argument.value, needed));
    }
    if (argument.expected_file.empty()) continue;
    const auto expected = static_cast<int64_t>(std::filesystem::file_size(argument.expected_file)) /
                          size_of(argument.dtype);
    if (!argument.is_written)
      throw ValueError(fmt::format("--expect {0}: the kernel does not write {0}", argument.name));
    if (argument.reduce.empty() && expected != binding.count_of(argument)) {
      throw ValueError(fmt::format("--expect {} has {} values, but the buffer has {}",
                                   argument.name, expected, binding.count_of(argument)));
    }
  }
}

std::string Arguments::contents_of(const Argument& buffer) {
  if (!buffer.data_file.empty()) return "your data";
  if (buffer.fill.find("..") != std::string::npos)
    return (buffer.is_sorted ? "sorted, " : "random in ") + buffer.fill;
  return std::isalpha(buffer.fill[0]) != 0 ? buffer.fill : "all " + buffer.fill;
}

std::string Arguments::describe(size_t parameter) const {
  const Argument& argument = plan.arguments[parameter];
  if (is_struct(parameter))
    return fmt::format("{{{}}}", fmt::join(std::views::values(argument.members), ", "));
  if (!argument.is_buffer) {
    const auto size = std::ranges::find(plan.sizes, argument.value, &Sizes::value_type::first);
    return size != plan.sizes.end() && size->second > 0
               ? fmt::format("{} ({})", format_count(size->second), origins_[parameter])
               : fmt::format("{} ({})", argument.value, origins_[parameter]);
  }
  if (!argument.is_read && !argument.is_written) return "a buffer";
  std::string text = argument.is_written ? (argument.is_read ? "in and out" : "out") : "in";
  text += ", length " + (argument.given_count > 0
                             ? format_count(argument.given_count / argument.components)
                             : (argument.value == "0" ? "unknown" : argument.value));
  if (argument.narrowing != Narrowing::none)
    text += argument.narrowing == Narrowing::float16 ? ", float16" : ", bfloat16";
  if (argument.is_read) text += ", " + contents_of(argument);
  if (!argument.reduce.empty()) text += ", compared by its " + argument.reduce;
  return text;
}

}  // namespace breakeven::tuning
