#include "tune/analysis.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <regex>

#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "tune/cpu_twin.hpp"

namespace breakeven::tuning {
namespace {

/// A value of a parameter may not compile while others do. Where none of the first few does, the
/// fault is the file's.
size_t first_that_compiles(Program& program) {
  constexpr size_t patience = 8;
  const std::vector<Parameters>& all = program.combinations();
  for (size_t i = 0; i < lesser<size_t>(all.size(), usable_cores()); ++i) program.prepare(all[i]);
  for (size_t i = 0; i < lesser(all.size(), patience); ++i) {
    try {
      program.build(all[i]);
      return i;
    } catch (const FileError&) {
      continue;
    }
  }
  return 0;
}

std::string joined(const Formulas& extents, int dimensions, const char* separator) {
  return fmt::format("{}", fmt::join(extents | std::views::take(dimensions), separator));
}

bool is_constant(const Formulas& extents) {
  return std::ranges::all_of(extents,
                             [](const std::string& each) { return names_in(each).empty(); });
}

/// Puts each number that --arg gives a parameter in place of its name, in the other flags.
KernelFile with_numbers_in_formulas(KernelFile request, const Function& function) {
  static const std::regex number(R"(\s*(\w+)\s*=\s*(-?\d[\d.eE+-]{0,30})\s*)");
  for (const std::string& arg : std::vector(request.args)) {
    std::smatch parts;
    if (arg.size() > 100 || !std::regex_match(arg, parts, number) ||
        std::ranges::count(function.parameters, parts.str(1), &Declared::name) == 0)
      continue;
    const std::regex name(fmt::format(R"((^|[^\w.]|\.\.){}\b(?!:|\.\w))", parts.str(1)));
    const auto put_in = [&](std::string& formula) {
      formula = std::regex_replace(formula, name, fmt::format("$1({})", parts.str(2)));
    };
    for (auto* flags : {&request.blocks, &request.grids, &request.wheres})
      std::ranges::for_each(*flags, put_in);
    put_in(request.shared);
    for (std::string& other : request.args) {
      const auto [owner, spec] = split_setting(other, "--arg");
      std::error_code error;
      if (spec.find("file:") != std::string_view::npos || std::filesystem::exists(spec, error))
        continue;
      std::string formula(spec);
      put_in(formula);
      other = fmt::format("{}={}", owner, formula);
    }
  }
  return request;
}

}  // namespace

Analysis::Analysis(const KernelFile& request, Program& program, int multiprocessors)
    : request_(with_numbers_in_formulas(request, program.function())),
      program_(program),
      first_(first_that_compiles(program)),
      build_(program.build(program.combinations()[first_])),
      arguments_(request_, program, build_) {
  const Parameters& parameters = program.combinations()[first_];
  Variables names = variables_of(plan().sizes, parameters);
  for (const auto& each : plan().sizes) names[each.first] = 1024;
  blocks_ = parse_extents(request_.blocks, dimensions_of(build_.kernel), names);
  set_extents(names, "block", {1, 1, 1});
  grids_ = parse_extents(request_.grids, dimensions_of(build_.kernel), names);
  if (blocks_.empty() && Footprint::takes_any_block(build_.kernel))
    blocks_ = usual_blocks(build_.kernel);

  const Shape& shape = shapes_[&build_] = find_shape(build_, parameters, true);
  if (shape.reaches) arguments_.learn(*shape.reaches, first_setting(), shape.is_guarded);
  doubts_ = arguments_.doubts();
  if (!shape.doubt.empty()) doubts_.push_back(shape.doubt);
  if (!doubts_.empty()) return;

  if (!shape.is_guarded && request.blocks.empty() && blocks_.size() > 1 &&
      dimensions_of(build_.kernel) == 1)
    add_dividing_blocks();
  check_at_real_size(shape, parameters);
  if (!doubts_.empty()) return;
  if (grids_.empty() && std::ranges::count(shape.strides, true) > 0) {
    for (const int64_t each : {1, 2, 4, 8, 16, 32}) grid_limits_.push_back(each * multiprocessors);
  }
  if (const Function* twin = program.cpu_function()) {
    arguments_.plan.cpu = match_cpu_function(*twin, program.cpu_build(), plan());
    arguments_.plan.cpu.is_parallel = program.is_cpu_parallel();
  }
}

/// The formulas come from small sizes, and might fit only those.
void Analysis::check_at_real_size(const Shape& shape, const Parameters& parameters) {
  if (!grids_.empty()) return;
  const Binding first(plan().sizes, first_setting());
  const Footprint footprint(build_.kernel, plan(), parameters, first.geometry.block);
  for (int axis = 0; axis < 3; ++axis) {
    if (footprint.covers(first, axis, shape.coverage[axis])) continue;
    doubts_.push_back(
        fmt::format("at this size {} blocks along {} leave work undone; add --grid FORMULA",
                    shape.grid[axis], "xyz"[axis]));
  }
  // Where the user has chosen lengths or blocks, an overrun is an answer.
  if (!request_.args.empty() || !request_.given.empty() || !request_.blocks.empty() ||
      program_.combinations().size() > 1)
    return;
  std::string overrun;
  for (size_t block = 0; block < greater<size_t>(1, blocks_.size()); ++block) {
    overrun =
        certain_overrun(build_.kernel, plan(), Binding(plan().sizes, setting({first_, block, 0})));
    if (overrun.empty()) return;
  }
  doubts_.push_back(
      fmt::format("with every block {}; add another --size, or --arg NAME=len:FORMULA", overrun));
}

void Analysis::add_dividing_blocks() {
  constexpr int wanted = 3;
  const int64_t size = plan().sizes[0].second;
  auto found = std::ranges::count_if(
      blocks_, [&](const Formulas& block) { return size % std::stoll(block[0]) == 0; });
  for (int64_t threads = 1024; threads > 0 && found < wanted; --threads) {
    const Formulas block{std::to_string(threads), "1", "1"};
    if (size % threads != 0 || std::ranges::count(blocks_, block) > 0) continue;
    blocks_.push_back(block);
    ++found;
  }
}

ptx::Index Analysis::block_of(size_t choice, const Parameters& parameters) const {
  const Variables variables = variables_of(plan().sizes, parameters);
  ptx::Index block{};
  for (int axis = 0; axis < 3; ++axis)
    block[axis] = evaluate_count(blocks_[choice][axis], variables);
  if (std::ranges::min(block) < 1 || std::ranges::max(block) > 1 << 20)
    throw ValueError(fmt::format("--block gives {}", fmt::join(block, " x ")));
  return block;
}

Analysis::Shape Analysis::find_shape(const Compiled& build, const Parameters& parameters,
                                     bool wants_reaches) const {
  const ptx::Kernel& kernel = build.kernel;
  Shape shape;
  std::optional<ptx::Index> block;
  if (blocks_.empty()) {
    block = shape.block = Footprint(kernel, plan(), parameters, std::nullopt).implied_block();
    if (!block)
      return {.doubt =
                  "the kernel is written for one block size, which its indexing does not show; add "
                  "--block, such as --block 256"};
  } else if (!Footprint::takes_any_block(kernel) ||
             (!is_constant(blocks_[0]) && dimensions_of(kernel) > 1)) {
    block = block_of(0, parameters);
  }
  const Footprint footprint(kernel, plan(), parameters, block);
  for (int axis = 0; axis < 3 && grids_.empty(); ++axis) {
    const std::optional<Footprint::Coverage> coverage = footprint.coverage(axis);
    if (!coverage) {
      shape.doubt = fmt::format(
          "how many blocks cover the problem along {} is unclear; add --grid, such as --grid "
          "'ceil({}/block.x)'",
          "xyz"[axis], plan().sizes[0].first);
      return shape;
    }
    shape.coverage[axis] = *coverage;
    shape.grid[axis] = coverage->blocks;
    shape.strides[axis] = coverage->strides;
    shape.is_guarded = shape.is_guarded && coverage->is_guarded;
  }
  const bool infers_shared = kernel.has_dynamic_shared && request_.shared.empty();
  if (!request_.shared.empty()) shape.shared = request_.shared;
  if (wants_reaches || infers_shared)
    shape.reaches = footprint.reaches(grids_.empty() ? shape.grid : grids_[0]);
  if (infers_shared && std::ranges::any_of(shape.reaches->shared.elements, &Observation::value)) {
    std::vector<std::string> names = {"block.x", "block.y"};
    names.resize(kernel.reads[ptx::thread_x + 1] ? 2 : 1);
    std::ranges::copy(std::views::keys(plan().sizes), std::back_inserter(names));
    shape.shared = fit_length(shape.reaches->shared.elements, names).value_or("0");
  }
  if (infers_shared && shape.shared == "0")
    shape.doubt =
        "how much dynamic shared memory it needs is unclear; add --shared BYTES, such as --shared "
        "'4*block.x'";
  return shape;
}

const Analysis::Shape& Analysis::shape_of(const Parameters& parameters) {
  const Compiled& build = program_.build(parameters);
  if (&build != &build_ &&
      !std::ranges::equal(build.parameters, build_.parameters, {}, &Type::dtype, &Type::dtype)) {
    throw ValueError(
        "it changes the types of the kernel's parameters, so it needs a run of its own");
  }
  if (!shapes_.contains(&build)) {
    Shape shape = find_shape(build, parameters, false);
    if (!shape.doubt.empty()) throw ValueError(shape.doubt);
    shapes_[&build] = std::move(shape);
  }
  return shapes_[&build];
}

Formulas Analysis::grid_of(size_t choice, const Shape& shape) const {
  if (!grids_.empty()) return grids_[choice];
  Formulas grid = shape.grid;
  const auto strided = static_cast<double>(std::ranges::count(shape.strides, true));
  for (int axis = 0; axis < 3 && choice > 0; ++axis) {
    if (shape.strides[axis])
      grid[axis] = fmt::format("min({}, {})", grid[axis],
                               std::lround(std::pow(grid_limits_[choice], 1 / strided)));
  }
  return grid;
}

Setting Analysis::setting(const Candidate& candidate) {
  const Parameters& values = parameters(candidate);
  const Shape& shape = shape_of(values);
  const Compiled& build = program_.build(values);
  Sizes constants;
  for (const auto& [symbol, bytes] : build.kernel.unset_constants)
    constants.emplace_back(symbol, bytes);
  return {build.binary,
          build.ptx_file,
          build.kernel.entry,
          build.kernel.widest_access,
          values,
          shape.block ? *shape.block : block_of(candidate.block, values),
          grid_of(candidate.grid, shape),
          shape.shared,
          constants};
}

std::vector<Candidate> Analysis::candidates() const {
  const Shape& shape = shapes_.at(&build_);
  std::vector<Candidate> all;
  size_t visited = 0;
  for (size_t block = 0; block < greater<size_t>(1, blocks_.size()); ++block) {
    for (size_t combination = 0; combination < program_.combinations().size(); ++combination) {
      if (++visited > 50 * max_settings || all.size() > max_settings) refuse_large_space();
      const Parameters& values = program_.combinations()[combination];
      Variables variables = variables_of(plan().sizes, values);
      if (!blocks_.empty()) set_extents(variables, "block", block_of(block, values));
      if (!std::ranges::all_of(request_.wheres, [&](const std::string& condition) {
            return evaluate(condition, variables) != 0;
          }))
        continue;
      if (blocks_.empty()) set_extents(variables, "block", shape.block.value());
      for (size_t grid = 0; grid < (grids_.empty() ? grid_limits_.size() : grids_.size()); ++grid) {
        // A limit above the blocks that cover the problem changes nothing.
        const auto blocks = [&](const std::string& formula) {
          return evaluate(formula, variables);
        };
        if (grid == 0 || !grids_.empty() ||
            !std::ranges::equal(grid_of(grid, shape), shape.grid, {}, blocks, blocks))
          all.push_back({combination, block, grid});
      }
    }
  }
  if (all.empty()) throw ValueError("no setting meets the --where conditions");
  return all;
}

std::vector<double> Analysis::coordinates(const Candidate& candidate) const {
  const Parameters& values = parameters(candidate);
  const Variables numbers = variables_of({}, values);
  std::vector<double> point = {
      candidate.grid == 0 && grids_.empty() ? 1e9 : static_cast<double>(candidate.grid)};
  for (const auto& [name, text] : values)
    point.push_back(numbers.contains(name) ? numbers.at(name)
                                           : static_cast<double>(std::hash<std::string>()(text)));
  if (blocks_.size() > 1)
    std::ranges::copy(block_of(candidate.block, values), std::back_inserter(point));
  return point;
}

size_t Analysis::fingerprint() {
  const KernelFile& flags = request_;
  std::string text =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {}", build_.fingerprint,
                  plan().cpu.name.empty() ? 0 : program_.cpu_build().fingerprint, flags.kernel,
                  plan().sizes, flags.args, flags.params, flags.wheres, flags.blocks, flags.grids,
                  flags.shared, plan().tolerance, plan().kernel_timeout);
  std::vector<Argument> all = plan().arguments;
  all.insert(all.end(), plan().constants.begin(), plan().constants.end());
  for (const Argument& argument : all) {
    text += " " + argument.value;
    for (const std::string& path : {argument.data_file, argument.expected_file}) {
      text += fmt::format(" {}", path.empty() ? 0 : std::hash<std::string>()(read_file(path)));
    }
  }
  return std::hash<std::string>()(text);
}

void Analysis::describe(Section& section) {
  const Function& function = program_.function();
  const Shape& shape = shapes_.at(&build_);
  const int dimensions = dimensions_of(build_.kernel);
  auto& rows = section.assumptions;
  for (size_t i = 0; i < function.parameters.size(); ++i)
    rows.emplace_back(function.parameters[i].text, arguments_.describe(i));
  for (const Argument& constant : plan().constants) {
    if (doubts_.empty())
      rows.emplace_back("__constant__ " + constant.name, Arguments::contents_of(constant));
  }
  for (const auto& [name, value] : plan().sizes) {
    if (value > 0 && std::ranges::count(plan().arguments, name, &Argument::name) == 0)
      rows.emplace_back(name, format_count(value));
  }
  if (shape.block) rows.emplace_back("block", format_extents(*shape.block) + ", fixed by the code");
  if (!blocks_.empty())
    rows.emplace_back("block", blocks_.size() == 1 ? joined(blocks_[0], dimensions, " x ")
                                                   : count_of(std::ssize(blocks_), "shape"));
  if (shape.reaches) {
    const char* remark = grid_limits_.size() > 1
                             ? ", and smaller ones for its grid-stride loop"
                             : (shape.is_guarded ? "" : "; it has no bounds check");
    rows.emplace_back("grid", joined(grid_of(0, shape), dimensions, ", ") + remark);
  }
  if (shape.shared != "0") rows.emplace_back("shared memory", shape.shared + " bytes");
  std::vector<std::string> references;
  for (const Argument& argument : plan().arguments) {
    if (!argument.expected_file.empty()) references.push_back("your values for " + argument.name);
  }
  if (!plan().cpu.name.empty()) references.push_back(tuning::describe(plan().cpu, plan()));
  rows.emplace_back("reference", references.empty()
                                     ? "agreement among the settings"
                                     : fmt::format("{}", fmt::join(references, " and ")));

  if (!build_.absent_headers.empty())
    section.notes.push_back(
        fmt::format("Not found, and not needed: {}.", fmt::join(build_.absent_headers, ", ")));
  std::ranges::move(program_.notes(), std::back_inserter(section.notes));
}

}  // namespace breakeven::tuning
