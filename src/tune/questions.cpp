#include <breakeven/questions.hpp>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "cuda/gpu.hpp"
#include "measure/lab.hpp"
#include "measure/trials.hpp"
#include "measure/verdicts.hpp"
#include "ops/hardware.hpp"
#include "tune/search/tuner.hpp"

namespace breakeven {
namespace {

using namespace tuning;

constexpr double default_budget = 30;
constexpr size_t most_listed = 500;
/// What to compile for, and to size grids by, with no GPU to ask.
constexpr int usual_capability = 90;
constexpr int usual_multiprocessors = 132;

std::string title_of(const Function& kernel) {
  return fmt::format("{}, in {}:{}", kernel.name, kernel.file, kernel.line);
}

const char* other_way(const Found& kernel) {
  return std::ranges::count(kernel.source->functions(), "main", &Function::name) > 0
             ? "Or `tune FILE --run` takes the launch and the data from the file's own main()."
             : "Or `tune -- COMMAND` takes the launch and the data from a program that uses it.";
}

/// One kernel, analysed, with a worker that knows its plan.
class Session {
 public:
  Session(const Setup& setup, const KernelFile& request, bool needs_gpu)
      : budget(setup, default_budget), file_(request) {
    if (!(request.timeout.value_or(1) > 0) || !(request.tolerance.value_or(1) > 0))
      throw ValueError("the timeout and the tolerance must be positive");
    const Found kernel = file_.find_one(request.kernel, true);
    report = measure::survey(setup);
    const bool has_gpu = report.no_gpu_reason.empty();
    if (needs_gpu && !has_gpu)
      throw DeviceError(fmt::format("no GPU: {}. --list needs none", report.no_gpu_reason));
    budget.expect(request.cpu.empty() ? 3 : 5, "compiling");
    budget.begin("compiling");
    const auto poll = [this] { budget.poll(); };
    worker.emplace(Json{{"gpu", has_gpu ? report.gpu : -1}, {"profile", setup.profile}}, poll);
    const GpuInfo* gpu = has_gpu ? &report.machine.gpus[report.gpu] : nullptr;
    program.emplace(request, file_, kernel,
                    has_gpu ? 10 * gpu->capability_major + gpu->capability_minor : usual_capability,
                    poll);
    analysis.emplace(request, *program, has_gpu ? gpu->multiprocessors : usual_multiprocessors);
    if (!analysis->doubts().empty())
      throw ValueError(fmt::format("{}: {}.\n{}", kernel.function->name,
                                   fmt::join(analysis->doubts(), ";\n  "), other_way(kernel)));
    analysis->candidates();  // refuses conditions that nothing meets, before anything runs
    section = {.title = title_of(*kernel.function), .expects_faults = true};
    analysis->describe(section);
    if (has_gpu && !cuda::can_guard_memory(report.gpu))
      section.notes.emplace_back(
          "This GPU cannot put unmapped pages after a buffer, so an overrun may go unseen.");

    const Plan& plan = analysis->plan();
    worker->establish({{"task", "plan"}, {"plan", plan}});
    budget.begin("running " + plan.cpu.name);
    try {
      if (!plan.cpu.name.empty())
        worker->ask({{"task", "reference"}, {"setting", analysis->first_setting()}});
    } catch (const WorkerFailure& failure) {
      throw Error(fmt::format("--cpu {} {}", plan.cpu.name, failure.what()));
    }
    budget.begin("trying settings");
    if (has_gpu)
      tuner.emplace(*program, *analysis, *worker,
                    fmt::format("{} {}", gpu->name, gpu->multiprocessors));
  }

  Report finish() {
    const double gpu_share = tuner ? worker->ask({{"task", "load"}}).get<double>() : 0;
    // Their time is known to be ours only when they have ended.
    tuner.reset();
    analysis.reset();
    worker.reset();
    program.reset();
    measure::review(section, measure::busy_sentence(load_.take(), gpu_share), budget.notice());
    report.sections.push_back(section);
    return report;
  }

  measure::Budget budget;

 private:
  SourceFile file_;
  measure::LoadWatch load_;

 public:
  Report report;
  Section section;
  std::optional<Program> program;
  std::optional<WorkerClient> worker;
  std::optional<Analysis> analysis;
  std::optional<Tuner> tuner;
};

void append(auto& to, const auto& more) { to.insert(to.end(), more.begin(), more.end()); }

Section listing_of(const KernelFile& request, const SourceFile& file, const Found& kernel) {
  Section section{.title = title_of(*kernel.function)};
  try {
    Program program(request, file, kernel, usual_capability, [] {});
    Analysis analysis(request, program, usual_multiprocessors);
    analysis.describe(section);
    section.verdict =
        analysis.doubts().empty()
            ? fmt::format("{} to try.", count_of(std::ssize(analysis.candidates()), "setting"))
            : fmt::format("Unclear: {}. {}", fmt::join(analysis.doubts(), "; "), other_way(kernel));
    section.has_failed = !analysis.doubts().empty();
  } catch (const ValueError& error) {
    if (!request.kernel.empty() && !kernel.function->is_template) throw;
    section.assumptions = {{"signature", kernel.function->signature()}};
    section.verdict = fmt::format("Unclear: {}.", error.what());
    section.has_failed = true;
  }
  return section;
}

}  // namespace

Report list_kernels(const KernelFile& request) {
  const SourceFile file(request);
  const std::vector<Found> kernels = request.kernel.empty()
                                         ? file.find("", true)
                                         : std::vector{file.find_one(request.kernel, true)};
  if (kernels.size() > most_listed)
    throw ValueError(
        fmt::format("{} has {} kernels, and at most {} are compiled for a list; add --kernel NAME",
                    request.path, format_count(std::ssize(kernels)), most_listed));
  Report report{.is_listing = true, .sections = std::vector<Section>(kernels.size())};
  std::atomic<size_t> next = 0;
  std::atomic<size_t> broken = 0;
  parallel_team(lesser(thread_count(), static_cast<int>(kernels.size())), [&](int) {
    for (size_t i = 0; (i = next++) < kernels.size();) {
      try {
        report.sections[i] = listing_of(request, file, kernels[i]);
      } catch (const FileError& error) {
        if (++broken == kernels.size()) throw;
        report.sections[i] = {.title = title_of(*kernels[i].function),
                              .verdict = std::string(first_line(error.what())),
                              .has_failed = true};
      }
    }
  });
  return report;
}

Report tune(const KernelFile& request, const Setup& setup) {
  Session session(setup, request, true);
  Section& section = session.section;
  session.tuner->run(session.budget.left(), section);
  if (const Record* best = measure::fastest(section.groups[0].records)) {
    const std::string limit =
        measure::limit_of(*best, session.report.machine.gpus[session.report.gpu].multiprocessors);
    if (!limit.empty()) section.verdict += " " + limit;
  }
  return session.finish();
}

Report compare(const KernelFile& request, const Setup& setup) {
  Session session(setup, request, false);
  Section& section = session.section;
  const Plan& plan = session.analysis->plan();
  std::optional<Setting> setting = session.analysis->first_setting();
  if (session.tuner) {
    session.tuner->run(0.4 * session.budget.left(), section);
    setting = session.tuner->winner();
    if (!setting) return session.finish();
    section.notes.push_back(section.verdict);
  }
  const bool is_checked =
      !session.tuner || std::ranges::any_of(section.groups[0].records, &Record::verified);
  session.budget.begin("comparing");
  Json request_for{{"task", "compare"},
                   {"setting", *setting},
                   {"title", "With the best setting"},
                   {"seconds", lesser(5.0, 0.5 * session.budget.left())}};
  if (!session.tuner) request_for["title"] = section.title;
  if (session.tuner && session.tuner->agreed_answer() >= 0)
    request_for["answer"] = session.tuner->agreed_answer();
  const Section sides = session.worker->ask(request_for);
  append(section.groups, sides.groups);
  append(section.speed_ups, sides.speed_ups);
  append(section.notes, sides.notes);
  section.repaying_operations = sides.repaying_operations;
  section.verdict = sides.verdict;
  section.has_failed =
      !std::ranges::all_of(sides.groups[0].records, &std::string::empty, &Record::fault);
  if (!is_checked) {
    // The winner agrees with itself, and no more.
    for (Record& record : section.groups.back().records) record.verified = false;
  }
  if (plan.cpu.name.empty()) {
    section.verdict =
        "There is no CPU side to compare with; --cpu FUNCTION names one in the same file.";
    return session.finish();
  }
  if (!session.report.predicted_gpu.empty()) {
    section.notes.emplace_back(
        std::ranges::any_of(sides.groups[0].records, &Record::is_best_case)
            ? "The prediction is a best case: the kernel at the full speed of the GPU's memory and "
              "arithmetic."
            : "A profile cannot predict a kernel that loops over memory, or as long as its data "
              "say.");
  }

  session.budget.begin("sweeping the size");
  try {
    const Section swept = session.worker->ask({{"task", "sweep"},
                                               {"setting", *setting},
                                               {"is_guarded", session.analysis->is_guarded()},
                                               {"seconds", lesser(6.0, session.budget.left())}});
    append(section.groups, swept.groups);
    section.size_unit = swept.size_unit;
    section.break_evens = swept.break_evens;
  } catch (const WorkerFailure& failure) {
    section.notes.push_back(fmt::format(
        "No break-even size is known, because at another size the code {}.", failure.what()));
  } catch (const ValueError& error) {
    section.notes.push_back(
        fmt::format("No break-even size is known, because at another size {}.", error.what()));
  }
  for (const Record& record : section.groups.back().records) {
    if (record.size == 0 || record.fault.empty()) continue;
    section.notes.push_back(
        fmt::format("At size {} the kernel is WRONG, so that size is left out: {}.",
                    format_count(record.size), record.fault));
    break;
  }
  return session.finish();
}

}  // namespace breakeven
