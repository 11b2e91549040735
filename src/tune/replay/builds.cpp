#include "tune/replay/builds.hpp"

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "core/threads.hpp"

namespace breakeven::tuning {
namespace {

/// Each is a whole run of the program.
constexpr size_t most_builds = 64;

std::vector<Build> builds_for(const Command& command, const Source& source) {
  const std::vector<Axis> axes = parse_params(command.params);
  const std::vector<Token> tokens = tokenize(source.text());
  for (const Axis& axis : axes) {
    const auto names_it = [&](const Token& token) {
      return token.text.find(axis.name) != std::string_view::npos;
    };
    if (std::ranges::none_of(tokens, names_it))
      throw ValueError(
          fmt::format("--param {}: {} does not use that name", axis.name, command.source));
  }
  std::vector<Build> builds(1);
  if (axes.empty()) return builds;
  for (const Parameters& parameters : combinations(axes, {})) builds.push_back({parameters});
  if (builds.size() > most_builds + 1)
    throw ValueError(
        fmt::format("each combination of --param runs the whole program, and at most {} are tried",
                    most_builds));
  return builds;
}

std::string compile(Compiler& compiler, const Source& source, std::vector<std::string> macros,
                    const Parameters& parameters) {
  for (const auto& [name, value] : parameters) {
    std::erase_if(macros, [&](const std::string& macro) { return macro.starts_with(name + "="); });
    macros.push_back(fmt::format("{}={}", name, value));
  }
  std::set<std::string> names;
  for (const std::string& macro : macros) names.insert(macro.substr(0, macro.find_first_of("=(")));
  return compiler.program(source.without(names), macros);
}

}  // namespace

Builds::Builds(const Command& command, int capability, const std::function<void()>& poll)
    : file_({.path = command.source, .include_folders = command.include_folders}) {
  const Source& source = file_.sources().front();
  if (std::ranges::count(source.functions(), "main", &Function::name) == 0) {
    throw ValueError(fmt::format(
        "{} has no main() to run; `breakeven tune -- COMMAND` takes the program that uses it",
        command.source));
  }
  builds_ = builds_for(command, source);
  Compiler compiler(folder_.path(), command.include_folders, capability);
  std::vector<std::future<std::string>> paths(builds_.size());
  size_t started = 0;
  try {
    for (size_t i = 0; i < builds_.size(); ++i) {
      for (; started < lesser(builds_.size(), i + usable_cores()); ++started) {
        paths[started] =
            std::async(std::launch::async, compile, std::ref(compiler), std::cref(source),
                       command.defines, builds_[started].parameters);
      }
      while (paths[i].wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) poll();
      try {
        builds_[i].path = paths[i].get();
      } catch (const FileError& error) {
        if (i == 0) throw;
        builds_[i].error = first_line(error.what());
      }
    }
  } catch (...) {
    compiler.cancel();
    throw;
  }
}

std::string Builds::suggestion(const std::string& kernel,
                               const std::array<int64_t, 3>& block) const {
  for (const auto& [source, function] : file_.find(kernel, true)) {
    const auto words = source->extract(*function, "", {}).words;
    for (const int64_t side : block) {
      for (const std::string& name : source->names_for(side)) {
        if (side > 1 && words.contains(name))
          return fmt::format("--param {}={},{}", name, side / 2, side * 2);
      }
    }
  }
  return "";
}

}  // namespace breakeven::tuning
