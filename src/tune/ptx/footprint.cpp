#include "tune/ptx/footprint.hpp"

#include <fmt/format.h>

#include <numeric>
#include <regex>
#include <unordered_set>

#include <utility>
#include "core/units.hpp"

namespace breakeven::tuning {
namespace {

using ptx::Access;
using ptx::Index;
using ptx::Opcode;

/// More blocks than any probe needs, and few enough that a thread's index fits an int.
constexpr int64_t endless = int64_t{1} << 20;
constexpr int64_t most_steps = 40'000'000;
constexpr int64_t few_steps = 100'000;

std::vector<uint64_t> parameter_values(const Plan& plan, const Variables& variables) {
  std::vector<uint64_t> values;
  values.reserve(plan.arguments.size());
  for (const Argument& argument : plan.arguments) {
    values.push_back(argument.is_buffer
                         ? ptx::address_of(static_cast<int>(values.size()))
                         : bits_of(argument.name, argument.value, argument.dtype, variables));
  }
  return values;
}

int64_t element_bytes(const Argument& buffer) {
  return int64_t{buffer.components} * size_of(buffer.stored_dtype());
}

bool is_store(const Access& access) {
  return access.parameter != Access::shared && access.opcode != Opcode::load;
}

/// The first store of the thread with this index in the grid, or else its first load.
std::optional<Access> first_access(const ptx::Launch& launch, const Index& block,
                                   const Index& thread, bool is_stored) {
  std::optional<Access> found;
  ptx::run_thread(launch, block, thread, most_steps / 20, [&](const Access& access) {
    if (access.parameter != Access::shared && is_store(access) == is_stored) found = access;
    return !found;
  });
  return found;
}

/// Block and thread for a place in the grid that is `inset` threads from the edge on every axis in
/// use.
std::pair<Index, Index> inside(const ptx::Launch& launch, int64_t inset) {
  std::pair<Index, Index> place{};
  for (int axis = 0; axis < 3; ++axis) {
    if (!launch.kernel.uses_axis(axis)) continue;
    place.first[axis] = inset / launch.geometry.block[axis];
    place.second[axis] = inset % launch.geometry.block[axis];
  }
  return place;
}

constexpr std::array<int64_t, 6> insets = {0, 1, 2, 4, 8, 16};

Index last_of(const Index& extents) { return {extents[0] - 1, extents[1] - 1, extents[2] - 1}; }

}  // namespace

int axis_of_name(std::string_view name) {
  static const std::array patterns = {
      std::regex("w|n|nx|.*(width|cols?|columns|_x|dimx|sizex)", std::regex::icase),
      std::regex("h|m|ny|.*(height|rows?|_y|dimy|sizey)", std::regex::icase),
      std::regex("d|nz|.*(depth|_z|dimz|sizez)", std::regex::icase)};
  for (int axis = 0; axis < 3; ++axis) {
    if (std::regex_match(name.begin(), name.end(), patterns[axis])) return axis;
  }
  return -1;
}

bool Footprint::takes_any_block(const ptx::Kernel& kernel) {
  if (kernel.needs_whole_warps) return false;
  return std::ranges::all_of(std::array{0, 1, 2}, [&](int axis) {
    return !kernel.reads[ptx::thread_x + axis] || kernel.reads[ptx::block_size_x + axis];
  });
}

Footprint::Footprint(const ptx::Kernel& kernel, const Plan& plan, const Parameters& parameters,
                     const std::optional<Index>& block)
    : kernel_(kernel), plan_(plan) {
  // No two sizes keep their ratio, nor any its ratio to the block.
  constexpr std::array<std::array<int64_t, 6>, 3> multiples{
      {{3, 5, 2, 7, 4, 6}, {5, 2, 7, 3, 6, 4}, {4, 7, 5, 2, 3, 9}}};
  constexpr std::array<Index, 3> solid_blocks{{{32, 4, 2}, {16, 8, 4}, {32, 2, 2}}};
  for (const auto& [name, value] : plan.sizes) size_names_.push_back(name);
  for (size_t number = 0; number < multiples.size(); ++number) {
    Index threads = solid_blocks[number];
    if (!kernel.reads[ptx::thread_x + 1] && number == 1) threads[0] = 64;
    for (int axis = 0; axis < 3; ++axis)
      threads[axis] = kernel.reads[ptx::thread_x + axis] ? threads[axis] : 1;
    threads = block.value_or(threads);
    // The product of three sizes must stay under `endless` blocks.
    const int64_t least_unit = plan.sizes.size() >= 3 && !kernel.uses_axis(1) ? 32 : 64;
    const int64_t unit =
        std::lcm(std::lcm(threads[0], threads[1]), std::lcm(threads[2], least_unit));
    Sizes sizes = plan.sizes;
    for (size_t i = 0; i < sizes.size(); ++i) sizes[i].second = unit * multiples[number][i % 6];
    Variables variables = variables_of(sizes, parameters);
    set_extents(variables, "block", threads);
    set_extents(variables, "grid", {1, 1, 1});
    probes_.push_back(probe_at(variables, threads));
  }
}

Footprint::Probe Footprint::probe_at(const Variables& variables, const Index& block) const {
  return {variables,
          {kernel_,
           parameter_values(plan_, variables),
           {{endless + 1, endless + 1, endless + 1}, block}}};
}

bool Footprint::covers(const Binding& binding, int axis, const Coverage& coverage) const {
  if (!kernel_.reads[ptx::block_x + axis] || !coverage.is_guarded || coverage.strides) return true;
  const Probe probe = probe_at(binding.variables, binding.geometry.block);
  return active_blocks(probe, axis, coverage.is_by_stores).value_or(0) <=
         binding.geometry.grid[axis];
}

std::optional<Footprint::Strides> Footprint::strides(const Probe& probe, int axis) const {
  for (const bool is_stored : {true, false}) {
    for (const int64_t inset : insets) {
      const auto offset = [&](int64_t blocks, int64_t threads) -> std::optional<int64_t> {
        auto [block, thread] = inside(probe.launch, inset);
        block[axis] += blocks;
        thread[axis] += threads;
        const std::optional<Access> access = first_access(probe.launch, block, thread, is_stored);
        if (!access || !access->is_known) return std::nullopt;
        return access->offset / element_bytes(plan_.arguments[access->parameter]);
      };
      const std::array offsets = {offset(0, 0), offset(1, 0), offset(0, 1)};
      if (!offsets[0] || !offsets[1] || !offsets[2] ||
          (offsets[0] == offsets[2] && kernel_.reads[ptx::thread_x + axis]))
        continue;
      return Strides{*offsets[1] - *offsets[0], *offsets[2] - *offsets[0]};
    }
  }
  return std::nullopt;
}

std::optional<Index> Footprint::implied_block() const {
  const Probe& probe = probes_[1];
  Index block{1, 1, 1};
  for (int axis = 0; axis < 3; ++axis) {
    if (!kernel_.reads[ptx::thread_x + axis]) continue;
    const std::optional<Strides> found = strides(probe, axis);
    if (!found || found->block / found->thread < 1 || found->block / found->thread > 1024)
      return std::nullopt;
    block[axis] = found->block / found->thread;
  }
  // Where a thread takes several elements, a block spans more of them than it has threads.
  for (const bool is_stored : {true, false}) {
    std::map<int, int> accesses;
    const auto [first_block, thread] = inside(probe.launch, 1);
    ptx::run_thread(probe.launch, first_block, thread, most_steps, [&](const Access& access) {
      if (access.parameter != Access::shared && is_store(access) == is_stored)
        ++accesses[access.parameter];
      return true;
    });
    if (std::ranges::any_of(accesses, [](const auto& each) { return each.second > 1; }))
      return std::nullopt;
    if (!accesses.empty()) break;
  }
  return block[0] * block[1] * block[2] <= 1024 && !kernel_.needs_whole_warps ? std::optional(block)
                                                                              : std::nullopt;
}

/// Empty where blocks never stop making such accesses, or none does.
std::optional<int64_t> Footprint::active_blocks(const Probe& probe, int axis,
                                                bool by_stores) const {
  for (const int64_t inset : insets) {
    const auto is_active = [&](int64_t number) {
      auto [block, thread] = inside(probe.launch, inset);
      block[axis] = number;
      thread[axis] = 0;
      return first_access(probe.launch, block, thread, by_stores).has_value();
    };
    int64_t active = is_active(1) ? 1 : 0;
    if (active == 0 && !is_active(0)) continue;
    if (is_active(endless)) return std::nullopt;
    int64_t idle = active + 1;
    while (is_active(idle)) active = std::exchange(idle, lesser(4 * idle, endless));
    for (int64_t middle = 0; (middle = std::midpoint(active, idle)) > active;)
      (is_active(middle) ? active : idle) = middle;
    return idle;
  }
  return std::nullopt;
}

std::vector<std::string> Footprint::steps_along(int axis) const {
  const std::string block = fmt::format("block.{}", "xyz"[axis]);
  std::vector<std::string> steps;
  if (kernel_.reads[ptx::thread_x + axis]) {
    steps = {block};
    for (int factor = 2; factor <= 64; ++factor)
      steps.push_back(fmt::format("{}*{}", factor, block));
    if (std::ranges::all_of(
            probes_, [&](const Probe& probe) { return probe.launch.geometry.block[axis] >= 32; }))
      steps.push_back(block + "/32");
  }
  for (int step = 1; step <= 4096; step *= 2) steps.push_back(std::to_string(step));
  return steps;
}

std::string Footprint::size_along(int axis) const {
  if (size_names_.size() == 1) return size_names_[0];
  const auto points_there = [&](const std::string& name) { return axis_of_name(name) == axis; };
  return std::ranges::count_if(size_names_, points_there) == 1
             ? *std::ranges::find_if(size_names_, points_there)
             : "";
}

std::optional<std::string> Footprint::unguarded_blocks(int axis) const {
  Observations spans;
  std::array<int64_t, 3> pitches{};
  for (const Probe& probe : probes_) {
    for (int each = 0; each < 3; ++each) {
      const std::optional<Strides> found =
          kernel_.reads[ptx::block_x + each] ? strides(probe, each) : Strides{};
      if (!found) return std::nullopt;
      pitches[each] = magnitude(found->block);
      if (each == axis) spans.push_back({probe.variables, found->block});
    }
  }
  // A block advances by some steps of an element, of a row or of a layer.
  std::vector<std::string> units = products_of(size_names_);
  units.insert(units.begin(), "1");
  const auto order = static_cast<int>(std::ranges::count_if(
      pitches, [&](int64_t pitch) { return pitch > 0 && pitch < pitches[axis]; }));
  const bool is_alone = std::ranges::count(pitches, 0) == 2;
  for (const std::string& unit : units) {
    for (const std::string& step : steps_along(axis)) {
      if (!gives_exactly(fmt::format("{}*{}", step, unit), spans)) continue;
      std::string extent = size_along(is_alone && unit != "1" ? 1 : order);
      if (is_alone && unit == "1" && size_names_.size() > 1)
        extent = size_names_.size() == 2 ? size_names_[0] + "*" + size_names_[1] : "";
      return extent.empty() ? std::nullopt : std::optional(covering(extent, step));
    }
  }
  // The pitch of the rows comes from the grid itself.
  if (!kernel_.reads[ptx::grid_size_x] || size_along(axis).empty()) return std::nullopt;
  return covering(size_along(axis), steps_along(axis)[0]);
}

std::optional<Footprint::Coverage> Footprint::coverage(int axis) const {
  if (!kernel_.reads[ptx::block_x + axis]) return Coverage{"1"};
  for (const bool by_stores : {true, false}) {
    Observations counts;
    for (const Probe& probe : probes_) {
      if (const auto count = active_blocks(probe, axis, by_stores))
        counts.push_back({probe.variables, *count});
    }
    if (counts.size() < probes_.size()) continue;
    // So few blocks would fit many a count of elements for each thread.
    if (std::ranges::max(counts, {}, &Observation::value).value <= 8) {
      Variables variables = probes_[0].variables;
      for (const std::string& name : size_names_) variables[name] *= 61;
      if (const auto count =
              active_blocks(probe_at(variables, probes_[0].launch.geometry.block), axis, by_stores))
        counts.push_back({variables, *count});
    }

    const auto accesses_with = [&](int64_t blocks) {
      ptx::Launch launch = probes_[0].launch;
      launch.geometry.grid[axis] = blocks;
      int64_t accesses = 0;
      const auto [block, thread] = inside(launch, 1);
      ptx::run_thread(launch, block, thread, most_steps,
                      [&](const Access&) { return ++accesses > 0; });
      return accesses;
    };
    const bool strides = kernel_.reads[ptx::grid_size_x + axis] &&
                         accesses_with(1) > accesses_with(endless) && accesses_with(endless) > 0;
    std::vector<std::string> extents = products_of(size_names_);
    extents.push_back(std::to_string(counts[0].value * probes_[0].launch.geometry.block[axis]));
    for (const std::string& step : steps_along(axis)) {
      for (const std::string& extent : extents) {
        if (gives_exactly(covering(extent, step), counts))
          return Coverage{covering(extent, step), true, strides, by_stores};
      }
    }
    return std::nullopt;
  }
  const std::optional<std::string> blocks = unguarded_blocks(axis);
  return blocks ? std::optional(Coverage{*blocks, false}) : std::nullopt;
}

void Footprint::explore(const Probe& probe, size_t number, Reaches& reaches) const {
  const auto follow = [&](const Index& block, const Index& thread) {
    constexpr size_t remembered = 4096;
    std::unordered_set<uint64_t> written;
    int64_t loads = 0;
    const int64_t steps =
        ptx::run_thread(probe.launch, block, thread, most_steps, [&](const Access& access) {
          const bool is_shared = access.parameter == Access::shared;
          if (!is_shared && !plan_.arguments[access.parameter].is_buffer) return true;
          Reach& reach = is_shared ? reaches.shared : reaches.buffers[access.parameter];
          const uint64_t address = ptx::address_of(access.parameter) + access.offset;
          if (access.opcode == Opcode::store && written.size() < remembered)
            written.insert(address);
          if (access.opcode != Opcode::store)
            reach.reads_first = reach.reads_first || !access.is_known || !written.contains(address);
          loads += !is_shared && access.opcode == Opcode::load ? 1 : 0;
          reach.follows_data = reach.follows_data || !access.is_known;
          const int64_t end =
              ceil_div(access.offset + access.bytes,
                       is_shared ? 1 : element_bytes(plan_.arguments[access.parameter]));
          if (access.is_known)
            reach.elements[number].value = greater(reach.elements[number].value, end);
          return true;
        });
    reaches.loops = reaches.loops || loads >= 8;
    reaches.is_complete = reaches.is_complete && steps < most_steps;
    return steps;
  };
  // The corners of the grid, and in each as many threads as are quick to follow.
  const auto& [grid, threads, shared_bytes] = probe.launch.geometry;
  std::set<Index> corners;
  for (int corner = 0; corner < 8; ++corner)
    corners.insert({(corner & 1) * (grid[0] - 1), (corner >> 1 & 1) * (grid[1] - 1),
                    (corner >> 2) * (grid[2] - 1)});
  for (const Index& block : corners) {
    int64_t steps = follow(block, block == Index{} ? Index{} : last_of(threads));
    for (int64_t i = probe.launch.geometry.threads() - 1; i >= 0 && steps < few_steps; --i) {
      steps +=
          follow(block, {i % threads[0], i / threads[0] % threads[1], i / threads[0] / threads[1]});
    }
  }
}

Footprint::Reaches Footprint::reaches(const Formulas& grid) const {
  std::vector<Probe> probes = probes_;
  Reach blank;
  for (Probe& probe : probes) {
    for (int axis = 0; axis < 3; ++axis)
      probe.launch.geometry.grid[axis] =
          greater<int64_t>(1, evaluate_count(grid[axis], probe.variables));
    set_extents(probe.variables, "grid", probe.launch.geometry.grid);
    probe.launch.parameters = parameter_values(plan_, probe.variables);
    blank.elements.push_back({probe.variables});
  }
  Reaches found{std::vector(plan_.arguments.size(), blank), blank};
  for (size_t number = 0; number < probes.size(); ++number) explore(probes[number], number, found);
  return found;
}

std::string certain_overrun(const ptx::Kernel& kernel, const Plan& plan, const Binding& binding) {
  const ptx::Launch launch{kernel, parameter_values(plan, binding.variables), binding.geometry};
  std::vector<int64_t> counts;
  counts.reserve(plan.arguments.size());
  for (const Argument& argument : plan.arguments)
    counts.push_back(argument.is_buffer ? binding.count_of(argument) : 0);
  std::string fault;
  const auto check = [&](const Access& access) {
    if (!access.is_certain || !access.is_known || access.parameter == Access::shared ||
        counts[access.parameter] == 0)
      return true;
    const Argument& buffer = plan.arguments[access.parameter];
    if (access.offset >= 0 &&
        access.offset + access.bytes <= counts[access.parameter] * size_of(buffer.stored_dtype()))
      return true;
    fault = fmt::format("it runs {} of {}: a thread {} {}[{}], and the length is {}",
                        access.offset < 0 ? "before the start" : "past the end", buffer.name,
                        is_store(access) ? "writes" : "reads", buffer.name,
                        access.offset / element_bytes(buffer),
                        format_count(counts[access.parameter] / buffer.components));
    return false;
  };
  ptx::run_thread(launch, last_of(launch.geometry.grid), last_of(launch.geometry.block), few_steps,
                  check);
  if (fault.empty()) ptx::run_thread(launch, {}, {}, few_steps, check);
  return fault;
}

std::optional<ptx::Arithmetic> arithmetic_of(const ptx::Kernel& kernel, const Plan& plan,
                                             const Binding& binding) {
  using ptx::Arithmetic;
  constexpr int samples = 4;
  const auto& [grid, block, shared_bytes] = binding.geometry;
  const ptx::Launch launch{kernel, parameter_values(plan, binding.variables), binding.geometry};
  const auto threads =
      static_cast<double>(grid[0] * grid[1] * grid[2] * binding.geometry.threads());
  Arithmetic whole;
  for (int i = 0; i < samples; ++i) {
    const auto along = [&](int axis) { return grid[axis] * (2 * i + 1) / (2 * samples); };
    const auto one = ptx::count_arithmetic(launch, {along(0), along(1), along(2)}, {});
    if (!one) return std::nullopt;
    for (const auto unit :
         {&Arithmetic::float32, &Arithmetic::float64, &Arithmetic::int32, &Arithmetic::int64})
      whole.*unit += (*one).*unit * threads / samples;
  }
  return whole;
}

}  // namespace breakeven::tuning
