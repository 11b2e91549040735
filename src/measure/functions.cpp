// The questions about a caller's own functions.
#include <fmt/format.h>

#include <breakeven/operations.hpp>

#include "core/shape.hpp"
#include "core/units.hpp"
#include "measure/comparison.hpp"
#include "measure/questions.hpp"
#include "measure/reference.hpp"
#include "measure/verdicts.hpp"

namespace breakeven {
namespace {

using namespace measure;

constexpr double default_budget = 10;

ConstView flat(const ConstView& dense) {
  return {dense.data, dense.dtype, {element_count(dense.shape)}, {1}};
}

Array copy_of(const ConstView& values) {
  Array own(values.shape, values.dtype);
  copy(values, own);
  return own;
}

/// What the first variant writes.
std::vector<Array> reference_outputs(Lab& lab, const Workload& workload) {
  const Variant& variant = workload.variants[0];
  const Scope scope = variant.is_on_gpu() ? Scope::resident : Scope::one_core;
  Stage stage(lab, workload);
  const Trial trial = stage.trial(variant, scope);
  trial.poison();
  trial.prepare(false);
  trial.run();
  std::vector<Array> outputs;
  for (const View& result : stage.results(scope))
    outputs.push_back(workload.operands[outputs.size()].is_written ? copy_of(result) : Array());
  return outputs;
}

Workload workload_at(Lab& lab, const Functions& functions, int64_t size) {
  Workload workload{.blank = {.op = functions.name, .shape = {size}}};
  int64_t most_read = 1;
  int64_t least_written = INT64_MAX;
  for (const auto& [values, is_read, is_written] : functions.operands(size)) {
    check_view(values, "compare", "an operand");
    if (values.view().location.is_gpu())
      throw ValueError("the operands of functions must lie in host memory");
    // Nothing stops a version from writing where it should only read.
    workload.operands.push_back(
        {workload.owned.emplace_back(is_read ? copy_of(values) : values), is_read, is_written});
    if (is_read) most_read = greater(most_read, element_count(values.shape()));
    if (!is_written) continue;
    least_written = lesser(least_written, greater<int64_t>(1, element_count(values.shape())));
    workload.blank.dtype = values.dtype();
  }
  if (least_written == INT64_MAX)
    throw ValueError("no operand is written, so no result could be checked");
  workload.blank.bytes = static_cast<double>(workload.bytes_read() + workload.bytes_written());
  for (const auto& [name, runs, run] : functions.versions) {
    constexpr std::array kinds = {Variant::Kind::one_core, Variant::Kind::all_cores,
                                  Variant::Kind::gpu_function};
    if (runs == Functions::Version::Runs::on_gpu && !lab.gpu()) continue;
    workload.variants.push_back({.name = name,
                                 .kind = kinds.at(static_cast<size_t>(runs)),
                                 .run = run,
                                 .is_contender = true,
                                 .is_reference = workload.variants.empty()});
  }
  if (workload.variants.empty()) lab.require_gpu();

  const int64_t terms = greater(most_read / least_written, size < 1 << 16 ? size : 1);
  workload.check = [known = reference_outputs(lab, workload), terms,
                    tolerance = functions.tolerance](Arrays arrays) {
    std::string fault;
    for (size_t i = 0; i < known.size() && fault.empty(); ++i) {
      if (known[i].view().data == nullptr) continue;
      fault = disagreement(fmt::format("arrays[{}]", i), flat(arrays[i]), flat(known[i]),
                           tolerance > 0 ? tolerance : rounding_allowance(known[i].dtype(), terms));
    }
    return fault;
  };
  return workload;
}

Section section_for(Lab& lab, const Functions& functions) {
  const auto can_run = [](const Functions::Version& version) {
    return static_cast<bool>(version.run);
  };
  if (!functions.operands || functions.size < 1 || functions.versions.empty() ||
      !std::ranges::all_of(functions.versions, can_run))
    throw ValueError(
        "functions need their operands, a size of 1 or more, and versions that can be called");
  Section section{.title =
                      fmt::format("{}, at size {}", functions.name, format_count(functions.size))};
  lab.budget().begin(section.title);
  if (lab.predicted_gpu()) section.notes.emplace_back("A profile cannot predict a function.");
  return section;
}

}  // namespace

Report compare(const Functions& functions, const Setup& setup) {
  Lab lab(setup, default_budget);
  Section section = section_for(lab, functions);
  add_comparison(lab, workload_at(lab, functions, functions.size), section.title,
                 (functions.sweeps ? 0.55 : 1) * lab.budget().left(), section);
  const std::vector<Record> job = section.groups[0].records;
  if (section.verdict.empty()) section.verdict = "There is no version for the CPU to compare with.";
  if (!functions.sweeps || section.speed_ups.empty()) return finish(lab, section);

  // The job's cost may grow as fast as a product's, and its memory as a matrix's.
  Sweep sweep{functions.size, functions.size, 2, "for the size",
              [&](int64_t size) { return workload_at(lab, functions, size); }};
  if (functions.size >= 1 << 16) sweep.factor = 4;
  while (sweep.first >= 16 * sweep.factor * sweep.factor / 2) sweep.first /= sweep.factor;
  for (double bytes = job[0].bytes; sweep.last < 64 * functions.size; sweep.last *= sweep.factor) {
    bytes *= static_cast<double>(sweep.factor * sweep.factor);
    if (bytes > static_cast<double>(lab.room()) / 2) break;
  }
  lab.budget().begin("sweeping the size");
  find_break_evens(lab, sweep, job, lab.budget().left(), section);
  return finish(lab, section);
}

Report tune(const Functions& functions, const Setup& setup) {
  Lab lab(setup, default_budget);
  Section section = section_for(lab, functions);
  std::vector<Record> records = compare_variants(lab, workload_at(lab, functions, functions.size),
                                                 lab.budget().left(), Detail::in_place);
  rank(records);
  section.verdict = version_verdict(records);
  section.groups.push_back({Group::Kind::versions, section.title, std::move(records)});
  return finish(lab, section);
}

}  // namespace breakeven
