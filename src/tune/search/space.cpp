#include "tune/search/space.hpp"

#include <fmt/format.h>

#include <bit>
#include <breakeven/errors.hpp>

#include <algorithm>
#include "core/text.hpp"
#include "tune/source/tokens.hpp"

namespace breakeven::tuning {
namespace {

std::vector<std::string> split_outside_brackets(std::string_view text, std::string_view openers) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (const char letter : text) {
    if (openers.find(letter) != std::string_view::npos) ++depth;
    if (letter == ')' || (letter == '>' && openers.size() > 1)) --depth;
    letter == ',' && depth == 0 ? void(parts.emplace_back()) : parts.back().push_back(letter);
  }
  for (std::string& part : parts) part = std::string(trimmed(part));
  return parts;
}

/// At each 'x' that is not part of a name.
std::vector<std::string> split_at_times(const std::string& text, const Variables& variables) {
  const auto is_formula = [&](const std::string& part) {
    try {
      return std::ranges::all_of(names_in(part),
                                 [&](const std::string& name) { return variables.contains(name); });
    } catch (const ValueError&) {
      return false;
    }
  };
  for (size_t at = 0; !is_formula(text) && (at = text.find('x', at + 1)) != std::string::npos;) {
    if (!is_formula(text.substr(0, at))) continue;
    std::vector<std::string> parts = split_at_times(text.substr(at + 1), variables);
    parts.insert(parts.begin(), text.substr(0, at));
    return parts;
  }
  evaluate(text, variables);  // says what is wrong with it
  return {text};
}

Formulas padded(const std::vector<std::string>& parts, const std::string& flag) {
  if (parts.size() > 3) throw ValueError(fmt::format("{:?} has more than three extents", flag));
  Formulas extents{"1", "1", "1"};
  std::ranges::copy(parts, extents.begin());
  return extents;
}

void combine(const std::vector<Axis>& axes, const std::vector<std::string>& conditions,
             Parameters& chosen, std::vector<Parameters>& all, size_t& visited) {
  if (++visited > 50 * max_settings) refuse_large_space();
  const Variables variables = variables_of({}, chosen);
  std::vector<std::string> pending;
  for (const std::string& condition : conditions) {
    const bool is_ready = std::ranges::all_of(
        names_in(condition), [&](const std::string& name) { return variables.contains(name); });
    if (is_ready && evaluate(condition, variables) == 0) return;
    if (!is_ready) pending.push_back(condition);
  }
  if (chosen.size() == axes.size()) {
    if (all.size() == max_settings) refuse_large_space();
    return all.push_back(chosen);
  }
  const Axis& axis = axes[chosen.size()];
  for (const std::string& value : axis.values) {
    chosen.emplace_back(axis.name, value);
    combine(axes, pending, chosen, all, visited);
    chosen.pop_back();
  }
}

}  // namespace

void refuse_large_space() {
  throw ValueError(fmt::format(
      "there are more than {} settings; narrow them with --where or --block", max_settings));
}

std::vector<Axis> parse_params(const std::vector<std::string>& params) {
  std::vector<Axis> axes;
  for (const std::string& param : params) {
    const auto [name, list] = split_setting(param, "--param");
    if (!is_identifier(name) || std::ranges::count(axes, name, &Axis::name) > 0)
      throw ValueError(fmt::format("--param {:?} needs a name of its own", param));
    Axis& axis = axes.emplace_back(std::string(name));
    for (const std::string& value : split_outside_brackets(list, "(<")) {
      if (value.empty()) throw ValueError(fmt::format("--param {:?} has an empty value", param));
      if (std::ranges::count(axis.values, value) == 0) axis.values.push_back(value);
    }
  }
  return axes;
}

std::vector<Formulas> parse_extents(const std::vector<std::string>& flags, int dimensions,
                                    const Variables& variables) {
  std::vector<Formulas> choices;
  for (const std::string& flag : flags) {
    const std::vector<std::string> parts = split_outside_brackets(flag, "(");
    std::vector<Formulas> these;
    bool has_times = false;
    for (const std::string& part : parts) {
      const std::vector<std::string> extents = split_at_times(part, variables);
      has_times = has_times || extents.size() > 1;
      these.push_back(padded(extents, flag));
    }
    if (!has_times && dimensions > 1 && std::ssize(parts) >= dimensions &&
        (std::ssize(parts) == dimensions || parts.back() == "1"))
      these = {padded(parts, flag)};
    for (const Formulas& each : these) {
      if (std::ranges::count(choices, each) == 0) choices.push_back(each);
    }
  }
  return choices;
}

int dimensions_of(const ptx::Kernel& kernel) {
  return kernel.uses_axis(2) ? 3 : (kernel.uses_axis(1) ? 2 : 1);
}

std::vector<std::array<int64_t, 3>> blocks_like(const std::array<int64_t, 3>& pattern) {
  using Block = std::array<int64_t, 3>;
  const auto least = [&](int axis) { return greater<int64_t>(1, pattern[axis]); };
  const auto most = [&](int axis) {
    return pattern[axis] > 0 ? pattern[axis] : (axis == 2 ? 64 : 1024);
  };
  std::vector<Block> blocks;
  for (int64_t z = least(2); z <= most(2); z *= 2) {
    for (int64_t y = least(1); y <= most(1); y *= 2) {
      for (int64_t x = least(0); x <= most(0); x *= 2) {
        if (x * y * z >= 32 && x * y * z <= 1024) blocks.push_back({x, y, z});
      }
    }
  }
  // Likely ones first: they set the time to beat, and the answer to agree with.
  std::ranges::stable_sort(blocks, {}, [](const Block& block) {
    const int size = static_cast<int>(std::bit_width<uint64_t>(block[0] * block[1] * block[2])) - 1;
    return std::tuple(magnitude(size - 8) + (block[0] < 8 ? 3 : 0), std::ranges::max(block),
                      -block[0], -block[1]);
  });
  if (blocks.empty()) blocks.push_back({least(0), least(1), least(2)});
  if (pattern == Block{0, 1, 1}) {
    for (const int64_t x : {96, 192, 384, 768}) blocks.push_back({x, 1, 1});
  }
  return blocks;
}

std::vector<Formulas> usual_blocks(const ptx::Kernel& kernel) {
  const auto extent = [&](int axis) { return kernel.reads[ptx::thread_x + axis] ? 0 : 1; };
  const auto blocks = blocks_like({extent(0), extent(1), extent(2)});
  std::vector<Formulas> choices;
  choices.reserve(blocks.size());
  for (const auto& [x, y, z] : blocks)
    choices.push_back({std::to_string(x), std::to_string(y), std::to_string(z)});
  return choices;
}

std::vector<Parameters> combinations(const std::vector<Axis>& axes,
                                     const std::vector<std::string>& conditions) {
  std::vector<Parameters> all;
  Parameters chosen;
  size_t visited = 0;
  combine(axes, conditions, chosen, all, visited);
  if (all.empty()) throw ValueError("no setting meets the --where conditions");
  return all;
}

}  // namespace breakeven::tuning
