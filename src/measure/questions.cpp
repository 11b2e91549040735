#include "measure/questions.hpp"

#include <fmt/format.h>

#include <utility>
#include "core/shape.hpp"
#include "core/units.hpp"
#include "measure/comparison.hpp"
#include "measure/launches.hpp"
#include "measure/verdicts.hpp"
#include "ops/arrays.hpp"

namespace breakeven {
namespace measure {
namespace {

constexpr double default_budget = 10;

Problem users_problem(const Lab& lab, const Operation& question, Section& section) {
  if (!question.size.extents.empty()) throw ValueError("give either arrays or a size, not both");
  Call call = question.call;
  const std::optional<DType> dtype = std::exchange(call.options.dtype, std::nullopt);
  Problem problem = Problem::of(call);
  for (ConstView& array : problem.call.arrays) {
    if (dtype && array.dtype != dtype)
      array = problem.owned.emplace_back(cast(array, *dtype, call.options.overflow));
  }
  const ResultSpec result = problem.call.result();
  int64_t bytes = element_count(result.shape) * size_of(result.dtype);
  for (const ConstView& array : problem.call.arrays) bytes += byte_count(array);
  if (const double share = static_cast<double>(lab.room()) / static_cast<double>(bytes);
      share < 1) {
    const int64_t rows = problem.shape()[0];
    problem = problem.leading(share);
    section.notes.push_back(
        fmt::format("The first axis is cut from {} to {}, to fit the free memory.",
                    format_count(rows), format_count(problem.shape()[0])));
  }
  return problem;
}

Problem pose(Lab& lab, const Operation& question, const Dims& default_shape, DType default_dtype,
             Section& section) {
  const Call& call = question.call;
  lab.budget().begin("making the data");
  Problem problem;
  if (call.arrays.empty()) {
    const DType dtype = call.options.dtype.value_or(default_dtype);
    const Dims shape =
        question.size.extents.empty() ? default_shape : shape_for(call.op, question.size);
    const Dims cut = fitted(lab, call.op, shape, dtype, section.notes);
    lab.expect_data(bytes_for(call.op, cut, dtype));
    problem = Problem::random(call.op, cut, dtype);
    problem.call.options.method = call.options.method;
    if (call.options.overflow == Overflow::wrap) problem.call.options.overflow = Overflow::wrap;
  } else {
    problem = users_problem(lab, question, section);
    lab.expect_data(bytes_for(call.op, problem.shape(), problem.dtype()) / 2);
  }
  problem.guest = question.guest;
  section.title = problem.title();
  lab.budget().begin(section.title);
  return problem;
}

Dims default_shape(Op op) {
  return is_product(op) ? Dims{2048, 2048, 2048} : Dims{int64_t{1} << 24};
}

void require_plain(const Problem& problem) {
  if (!problem.is_plain())
    throw ValueError("the textbook kernel needs operands of one type and one shape");
}

}  // namespace

Report finish(Lab& lab, Section& section) {
  lab.conclude(section);
  Report report = lab.report();
  report.sections.push_back(std::move(section));
  return report;
}

void add_comparison(Lab& lab, const Workload& workload, const std::string& title, double seconds,
                    Section& section) {
  section.groups.push_back(
      {Group::Kind::variants, title, compare_variants(lab, workload, seconds, Detail::ceilings)});
  judge_variants(section.groups.back().records, section);
}

Sweep sweep_for(Lab& lab, const Problem& problem) {
  const Op op = problem.call.op;
  const DType dtype = problem.dtype();
  const auto shape_at = [op](int64_t size) {
    return is_product(op) ? Dims{size, size, size} : Dims{size};
  };
  Sweep sweep = is_product(op) ? Sweep{16, 8192, 2, "rows and columns"}
                               : Sweep{256, int64_t{1} << 26, 4, "elements"};
  const auto room = static_cast<double>(lab.room());
  while (sweep.last > 0 && bytes_for(op, shape_at(sweep.last), dtype) > room)
    sweep.last /= sweep.factor;
  sweep.workload_at = [=, &lab, method = problem.call.options.method](int64_t size) {
    Problem smaller = Problem::random(op, shape_at(size), dtype);
    smaller.call.options.method = method;
    smaller.has_baselines = false;
    return workload_of(lab, smaller);
  };
  return sweep;
}

Report compare_sides(const Setup& setup, const Call& call) {
  Problem problem = Problem::of(call);
  problem.has_baselines = false;
  Lab lab(setup, 3);
  Section section{.title = problem.title()};
  lab.budget().begin(section.title);
  Workload workload = workload_of(lab, problem);
  workload.part = nullptr;
  section.groups.push_back({Group::Kind::variants, section.title,
                            compare_variants(lab, workload, lab.budget().left(), Detail::phases)});
  const std::vector<Record>& records = section.groups[0].records;
  judge_variants(records, section);
  if (std::ranges::all_of(records, &Record::verified)) {
    const char* agreement =
        is_float(records[0].dtype) && (is_reduction(call.op) || is_product(call.op))
            ? "agree within the error bound"
            : "are equal";
    section.notes.push_back(lab.gpu()
                                ? fmt::format("Both results are verified, and they {}.", agreement)
                                : "The result is verified.");
  }
  return finish(lab, section);
}

Report streams(const Operation& question, const Setup& setup, StreamChoices choices) {
  std::ranges::sort(choices.counts);
  choices.counts.erase(std::ranges::unique(choices.counts).begin(), choices.counts.end());
  if (choices.counts.empty() || choices.counts.front() < 1 ||
      choices.counts.back() > StreamChoices::most_streams) {
    throw ValueError(
        fmt::format("each count of streams must be from 1 to {}", StreamChoices::most_streams));
  }
  Lab lab(setup, default_budget);
  Section section;
  const Problem problem = pose(lab, question, {2160, 3840}, DType::int32, section);
  require_plain(problem);
  if (lab.gpu()) {
    compare_streams(lab, problem, choices, lab.budget().left(), section);
  } else {
    add_comparison(lab, workload_of(lab, problem), problem.title(), lab.budget().left(), section);
  }
  return finish(lab, section);
}

}  // namespace measure

using namespace measure;

Report compare(const Operation& operation, const Setup& setup) {
  Lab lab(setup, default_budget);
  Section section;
  const Problem problem =
      pose(lab, operation, default_shape(operation.call.op), DType::float32, section);
  if (!problem.is_plain())
    section.notes.emplace_back(
        "The textbook versions are left out: they need operands of one type and one shape.");
  add_comparison(lab, workload_of(lab, problem), problem.title(), 0.55 * lab.budget().left(),
                 section);
  lab.budget().begin("sweeping the size");
  find_break_evens(lab, sweep_for(lab, problem), section.groups.front().records,
                   lab.budget().left(), section);
  return finish(lab, section);
}

Report tune(const Operation& operation, const Setup& setup) {
  Lab lab(setup, default_budget);
  lab.require_gpu();
  Section section;
  const Problem problem =
      pose(lab, operation, default_shape(operation.call.op), DType::float32, section);
  require_plain(problem);
  const std::vector<TextbookLaunch> launches = launches_for(problem);
  const std::vector<Record>& records =
      section.groups
          .emplace_back(compare_launches(lab, problem, launches, 0.9 * lab.budget().left()))
          .records;
  if (records.size() < launches.size()) {
    section.notes.push_back(
        fmt::format("The budget allowed {} of {} settings.", records.size(), launches.size()));
  }
  section.verdict = fmt::format("For the textbook kernel, {}.", textbook_verdict(records));
  if (operation.guest) {
    Problem on_cpu = problem;
    on_cpu.is_cpu_only = true;
    const Workload workload = workload_of(lab, on_cpu);
    section.groups.push_back(
        {Group::Kind::variants, "On the CPU",
         compare_variants(lab, workload, lab.budget().left(), Detail::ceilings)});
  }
  return finish(lab, section);
}

}  // namespace breakeven
