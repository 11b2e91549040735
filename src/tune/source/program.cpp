#include "tune/source/program.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "core/text.hpp"
#include "tune/source/source_file.hpp"

namespace breakeven::tuning {
namespace {

constexpr int64_t max_file_bytes = 64 * mebibyte;

/// The parts of NAME<ARGUMENTS>:LINE.
struct Named {
  std::string name;
  std::vector<std::string> arguments;
  std::string line;

  explicit Named(std::string_view text) {
    const size_t colon = text.find_last_not_of("0123456789");
    if (colon != std::string_view::npos && colon + 1 < text.size() && text[colon] == ':') {
      line = text.substr(colon + 1);
      text = text.substr(0, colon);
    }
    const size_t open = std::min(text.find('<'), text.size());
    name = trimmed(text.substr(0, open));
    if (open == text.size()) return;
    const std::vector<Token> tokens = tokenize(text.substr(open));
    if (closing(tokens, 0) + 1 != tokens.size())
      throw ValueError(fmt::format("{:?} does not end with its template arguments", text));
    for (const Tokens argument : split_at_commas(Tokens(tokens).subspan(1, tokens.size() - 2)))
      arguments.push_back(text_of(argument));
  }
};

std::string instantiate(const Function& function, const std::string& flag, const std::string& given,
                        const Parameters& parameters) {
  std::vector<std::string> arguments = Named(given).arguments;
  if (!function.is_template && !arguments.empty())
    throw ValueError(fmt::format("{} is not a template", function.name));
  if (!function.is_template) return function.name;
  const auto value_of = [&](const std::string& name) {
    return std::ranges::find(parameters, name, &Parameters::value_type::first);
  };
  for (std::string& argument : arguments) {
    if (value_of(argument) != parameters.end()) argument = value_of(argument)->second;
  }
  for (size_t i = arguments.size(); i < function.template_parameters.size(); ++i) {
    const auto& [name, text, preset] = function.template_parameters[i];
    if (value_of(name) == parameters.end() && preset.empty()) {
      const bool is_type = text.starts_with("typename") || text.starts_with("class");
      throw ValueError(fmt::format(
          "the template parameter {0} of {1} has no value; add --param {0}={2}, or {3} '{1}<...>'",
          name, function.name, is_type ? "float" : "8,16,32", flag));
    }
    arguments.push_back(value_of(name) == parameters.end() ? preset : value_of(name)->second);
  }
  return fmt::format("{}<{}>", function.name, fmt::join(arguments, ", "));
}

}  // namespace

SourceFile::SourceFile(const KernelFile& request) : path_(request.path) {
  std::error_code error;
  if (!request.text && path_ != "-" && !std::filesystem::exists(path_, error)) {
    throw FileError(
        fmt::format("{} is neither a file nor one of add, increment, sum and matmul", path_));
  }
  if (const auto bytes = std::filesystem::file_size(path_, error);
      !error && bytes > max_file_bytes) {
    throw FileError(fmt::format("{} is over {} MiB", path_, max_file_bytes / mebibyte));
  }
  for (std::string& text : find_sources(path_, request.text ? *request.text : read_file(path_),
                                        request.include_folders))
    sources_.emplace_back(std::move(text));
  if (find("", true).empty())
    throw FileError(fmt::format("{} defines no __global__ function", path_));
}

std::vector<Found> SourceFile::find(const std::string& name, bool is_kernel) const {
  const Named wanted(name);
  const auto is_exact = [&](Found each) {
    return each.function->name == wanted.name.substr(wanted.name.starts_with("::") ? 2 : 0);
  };
  std::vector<Found> found;
  for (const Source& source : sources_) {
    for (const Function& function : source.functions()) {
      const bool has_name = name.empty() || is_exact({&source, &function}) ||
                            function.name.ends_with("::" + wanted.name);
      if (function.is_kernel == is_kernel && has_name &&
          (wanted.line.empty() || wanted.line == std::to_string(function.line)) &&
          function.name != "main") {
        found.push_back({&source, &function});
      }
    }
  }
  if (std::ranges::any_of(found, is_exact)) std::erase_if(found, std::not_fn(is_exact));
  return found;
}

Found SourceFile::find_one(const std::string& name, bool is_kernel) const {
  std::vector<Found> found = find(name, is_kernel);
  // A notebook that defines a name again means the later one.
  if (path_.ends_with(".ipynb") && !found.empty() &&
      found[0].function->name == found.back().function->name && !name.empty())
    return found.back();
  if (found.size() == 1) return found[0];
  const std::string problem =
      found.empty() ? fmt::format("has no {} {}", is_kernel ? "kernel" : "CPU function", name)
                    : "has several to choose from";
  const std::vector<Found> choices = found.empty() ? find("", is_kernel) : found;
  std::string flags;
  constexpr size_t most_shown = 40;
  for (const auto& [source, function] : choices | std::views::take(most_shown)) {
    const bool is_repeated = find(function->name, is_kernel).size() > 1;
    flags +=
        fmt::format("{} {} {}{}", flags.empty() ? "; add" : " or", is_kernel ? "--kernel" : "--cpu",
                    function->name, is_repeated ? fmt::format(":{}", function->line) : "");
  }
  if (choices.size() > most_shown) flags += fmt::format(", of {} in all", choices.size());
  throw ValueError(fmt::format("{} {}{}", path_, problem, flags));
}

Program::Program(const KernelFile& request, const SourceFile& file, Found kernel, int capability,
                 std::function<void()> poll)
    : request_(request),
      kernel_(kernel),
      poll_(std::move(poll)),
      compiler_(folder_.path(), request.include_folders, capability) {
  const std::vector<Axis> axes = parse_params(request.params);
  combinations_ = tuning::combinations(axes, request.wheres);
  std::set<std::string> overridden;
  for (const std::string& define : request.defines) {
    const std::string name = define.substr(0, define.find_first_of("=("));
    if (!is_identifier(name))
      throw ValueError(fmt::format("-D {:?} does not start with a macro's name", define));
    overridden.insert(name);
  }
  std::string roots = fmt::format("{} {}", request.kernel, fmt::join(request.defines, " "));
  for (const Axis& axis : axes) {
    roots += fmt::format(" {}", fmt::join(axis.values, " "));
    if (!is_template_parameter(axis.name)) overridden.insert(axis.name);
  }
  extract_ = kernel.source->extract(function(), roots, overridden);
  const std::string formulas =
      fmt::format("{} {} {} {} {}", fmt::join(request.blocks, " "), fmt::join(request.grids, " "),
                  request.shared, fmt::join(request.args, " "), fmt::join(request.wheres, " "));
  for (const Axis& axis : axes) {
    const bool is_in_code = extract_.words.contains(axis.name);
    const bool is_in_formulas = formulas.find(axis.name) != std::string::npos;
    if (!is_in_code && !is_in_formulas && request.include_folders.empty())
      throw ValueError(
          fmt::format("--param {}: {} does not use that name", axis.name, function().name));
    if (!is_template_parameter(axis.name) && (is_in_code || !is_in_formulas))
      macro_names_.insert(axis.name);
  }

  const Parameters& first = combinations_[0];
  prepare(first);
  if (!request.cpu.empty()) {
    const auto [source, twin] = file.find_one(request.cpu, false);
    const Source::Extract code = source->extract(*twin, request.cpu + " " + roots, overridden);
    const std::string name = instantiate(*twin, "--cpu", request.cpu, first);
    cpu_ = twin;
    is_cpu_parallel_ = code.words.contains("omp") || code.words.contains("thread");
    cpu_build_ = std::async(std::launch::async, [=, this, macros = macros(first)] {
      return compiler_.cpu_function(code.text, *cpu_, name, macros);
    });
  }
  if (extract_.drops_host_code && overridden.empty()) {
    whole_file_error_ = std::async(
        std::launch::async, [this] { return compiler_.first_error(kernel_.source->text(), {}); });
  }
}

Program::~Program() { compiler_.cancel(); }

bool Program::is_template_parameter(const std::string& name) const {
  return std::ranges::count(function().template_parameters, name, &Declared::name) > 0;
}

std::string Program::instance(const Parameters& parameters) const {
  return instantiate(function(), "--kernel", request_.kernel, parameters);
}

std::vector<std::string> Program::swept_macros(const Parameters& parameters) const {
  std::vector<std::string> swept;
  for (const auto& [name, value] : parameters) {
    if (macro_names_.contains(name)) swept.push_back(fmt::format("{}={}", name, value));
  }
  return swept;
}

std::vector<std::string> Program::macros(const Parameters& parameters) const {
  std::vector<std::string> all = swept_macros(parameters);
  all.insert(all.begin(), request_.defines.begin(), request_.defines.end());
  return all;
}

std::string Program::key_of(const Parameters& parameters) const {
  return fmt::format("{} {}", instance(parameters), swept_macros(parameters));
}

bool Program::prepare(const Parameters& parameters) {
  if (is_prepared(parameters)) return false;
  builds_[key_of(parameters)] = std::async(
      std::launch::async, [this, name = instance(parameters), macros = macros(parameters)] {
        return compiler_.kernel(extract_.text, function(), name, macros);
      });
  return true;
}

const Compiled& Program::build(const Parameters& parameters) {
  prepare(parameters);
  return await(builds_[key_of(parameters)]);
}

std::vector<std::string> Program::notes() {
  std::vector<std::string> found;
  if (whole_file_error_.valid() && !await(whole_file_error_).empty()) {
    found.push_back(
        fmt::format("Code that is not needed does not compile here, and is left out: {}",
                    await(whole_file_error_)));
  }
  return found;
}

}  // namespace breakeven::tuning
