// Tunes the kernels that matter in a program, from one run of it.
#include <fmt/ranges.h>

#include <ranges>

#include "core/units.hpp"
#include "measure/lab.hpp"
#include "measure/trials.hpp"
#include "measure/verdicts.hpp"
#include "observe/symbols.hpp"
#include "observe/trace.hpp"
#include "tune/replay/builds.hpp"
#include "tune/replay/recorded_kernel.hpp"
#include "tune/worker/worker_client.hpp"

namespace breakeven {
namespace {

using namespace observing;
using namespace tuning;

constexpr double default_budget = 30;
constexpr double least_share = 0.02;
constexpr size_t most_kernels = 8;

/// The launches that are like a recorded one, for which what it shows also holds.
struct Alike {
  int64_t launches = 0;
  double seconds = 0;
  double longest = 0;

  Alike(const Observation& run, const KernelTotal& kernel, const Recording& recording) {
    for (const Event& event : run.events) {
      if (event.kind != Event::Kind::kernel || event.name != kernel.name ||
          !std::ranges::equal(event.grid, recording.grid) ||
          !std::ranges::equal(event.block, recording.block))
        continue;
      ++launches;
      seconds += event.seconds();
      longest = greater(longest, event.seconds());
    }
  }
};

/// Of several processes' recordings, the one that stands for most time.
const Recording* recording_of(const Observation& run, const KernelTotal& kernel) {
  const auto worth = [&](const Recording& each) {
    return std::pair(each.problem.empty(), Alike(run, kernel, each).seconds);
  };
  const Recording* best = nullptr;
  for (const Recording& each : run.recordings) {
    if (each.entry == kernel.entry && (best == nullptr || worth(each) > worth(*best))) best = &each;
  }
  return best;
}

std::vector<KernelTotal> kernels_that_matter(const Observation& run, const Command& command,
                                             const std::string& title) {
  std::vector<KernelTotal> kernels = run.kernels();
  if (kernels.empty())
    throw Error(fmt::format("{} launched no kernel{}", title,
                            run.failure.empty() ? "" : ", and failed: " + run.failure));
  std::vector<std::string> names;
  for (const KernelTotal& kernel : kernels | std::views::take(20))
    names.push_back(Signature::of(kernel.entry).without_template_arguments());
  const double least = lesser(least_share, kernels[0].share);
  std::erase_if(kernels, [&](const KernelTotal& kernel) {
    return command.kernel.empty() ? kernel.share < least
                                  : !Signature::of(kernel.entry).answers_to(command.kernel);
  });
  if (kernels.empty())
    throw ValueError(fmt::format("{} launched no kernel {}, but {}", title, command.kernel,
                                 fmt::join(names, ", ")));
  kernels.resize(lesser(kernels.size(), most_kernels));
  return kernels;
}

class ProgramTuner {
 public:
  ProgramTuner(const Command& command, const Setup& setup)
      : command_(command),
        setup_(setup),
        report_(measure::survey(setup)),
        title_(fmt::format("{}{}{}", command.source,
                           command.source.empty() || command.words.empty() ? "" : " ",
                           fmt::join(command.words, " "))) {}

  Report run() {
    const std::string cupti = find_cupti();
    if (!report_.no_gpu_reason.empty()) throw DeviceError("no GPU: " + report_.no_gpu_reason);
    record(cupti);
    const std::vector<KernelTotal> kernels = kernels_that_matter(runs_[0], command_, title_);
    measure::Budget budget(setup_, default_budget);
    start_worker(budget);
    double saved = 0;
    for (size_t i = 0; i < kernels.size(); ++i) {
      budget.begin("replaying " + Signature::of(kernels[i].entry).without_template_arguments());
      saved += tune_kernel(kernels[i], budget.left() / static_cast<double>(kernels.size() - i));
    }
    worker_->forget();
    const double gpu_share = worker_->ask({{"task", "load"}});
    worker_.reset();
    const std::string busy = measure::busy_sentence(load_.take(), gpu_share);
    report_.sections.push_back(summary(saved));
    for (Section& section : report_.sections)
      measure::review(section, busy, &section == &report_.sections.back() ? budget.notice() : "");
    return report_;
  }

 private:
  const GpuInfo& gpu() const { return report_.machine.gpus[report_.gpu]; }

  void record(const std::string& cupti) {
    const auto run_once = [&](const std::string& program, const std::string& kernel) {
      std::vector<std::string> words = command_.words;
      if (!program.empty()) words.insert(words.begin(), program);
      const Request request{folder_.path() / std::to_string(runs_.size()),
                            folder_.path() / "memory", cupti, true, kernel};
      runs_.push_back(observe(words, request, setup_));
    };
    if (command_.source.empty()) return run_once("", command_.kernel);
    builds_.emplace(command_, 10 * gpu().capability_major + gpu().capability_minor, [&] {
      if (setup_.progress) setup_.progress("", 0);
    });
    // A parameter may change a template's arguments.
    const std::string kernel = command_.params.empty()
                                   ? command_.kernel
                                   : command_.kernel.substr(0, command_.kernel.find('<'));
    for (const Build& build : builds_->all())
      build.path.empty() ? void(runs_.emplace_back()) : run_once(build.path, kernel);
  }

  void start_worker(measure::Budget& budget) {
    std::vector<Region> regions;
    for (const Observation& run : runs_) {
      for (const Recording& recording : run.recordings)
        regions.insert(regions.end(), recording.regions.begin(), recording.regions.end());
    }
    // The driver heeds a wish only for multiples of 32 MiB, and wider margins make an overrun
    // fault.
    worker_.emplace(
        Json{{"gpu", report_.gpu}, {"profile", ""}, {"addresses", pages_of(regions, gibibyte)}},
        [&] { budget.poll(); });
  }

  void add_builds(RecordedKernel& tuned, const Signature& signature, int64_t launches) {
    for (size_t i = 1; i < runs_.size(); ++i) {
      const auto& [parameters, path, error] = builds_->all()[i];
      const std::vector<KernelTotal> kernels = runs_[i].kernels();
      const auto same = std::ranges::find(
          kernels, signature.without_template_arguments(), [](const KernelTotal& each) {
            return Signature::of(each.entry).without_template_arguments();
          });
      const Recording* recording = same == kernels.end() ? nullptr : recording_of(runs_[i], *same);
      if (!error.empty()) {
        tuned.add_failed_build(parameters, "it does not compile: " + error, true);
      } else if (!runs_[i].failure.empty() && runs_[0].failure.empty()) {
        tuned.add_failed_build(parameters, "the program fails: " + runs_[i].failure, false);
      } else if (recording == nullptr || !recording->problem.empty()) {
        tuned.add_failed_build(
            parameters, recording != nullptr ? recording->problem : "no launch of it ran", true);
      } else if (same->launches != launches) {
        tuned.add_failed_build(parameters, "it is launched another number of times", true);
      } else {
        tuned.add_build(parameters, *recording);
      }
    }
  }

  /// Returns the seconds that its best setting would save the program.
  double tune_kernel(const KernelTotal& kernel, double seconds) {
    const measure::Stopwatch clock;
    const Signature signature = Signature::of(kernel.entry);
    Section& section = report_.sections.emplace_back(Section{
        .title = fmt::format("{:.200}: {:.3g}% of the kernels' time, in {} {}", signature.name,
                             100 * kernel.share, format_count(kernel.launches),
                             kernel.launches == 1 ? "launch" : "launches"),
        .expects_faults = true});
    const Recording* recording = recording_of(runs_[0], kernel);
    if (recording == nullptr) {
      section.verdict =
          command_.kernel.empty()
              ? "No launch of it was recorded: it runs only in a CUDA graph, or the others took "
                "all the time for that. --kernel records one kernel alone."
              : "No launch of it was recorded: it runs only in a CUDA graph.";
      return 0;
    }
    const Alike alike(runs_[0], kernel, *recording);
    try {
      if (!recording->problem.empty()) throw Error(recording->problem);
      worker_->forget();
      RecordedKernel tuned(
          {[&](const Json& request) { return worker_->ask(request); },
           [&](const Json& request) { worker_->remember(request); }},
          {gpu().multiprocessors, command_.tolerance.value_or(0), command_.timeout.value_or(0)},
          *recording, alike.longest);
      tuned.search(seconds - clock.seconds());
      add_builds(tuned, signature, kernel.launches);
      if (kernel.launches > 1) {
        section.notes.push_back(
            fmt::format("Launch {} was recorded. Those with its block and grid take {:.0f}% of "
                        "this kernel's time.",
                        recording->number, 100 * alike.seconds / kernel.seconds));
      }
      const double saved = tuned.conclude(section) * alike.seconds;
      const std::string limit =
          measure::limit_of(*measure::fastest(section.groups[0].records), gpu().multiprocessors);
      if (!limit.empty()) section.verdict += " " + limit;
      if (builds_ && command_.params.empty() && tuned.is_block_fixed()) {
        const std::string flag =
            builds_->suggestion(signature.without_template_arguments(), recording->block);
        if (!flag.empty())
          section.verdict += fmt::format(" {} would rebuild the program with others.", flag);
      }
      ++replayed_;
      return saved;
    } catch (const Error& error) {
      section.verdict = fmt::format(
          "It cannot be replayed, because {}.{}", error.what(),
          recording->has_textures ? " Textures, which the program has, are not recorded." : "");
      return 0;
    }
  }

  Section summary(double saved) const {
    const Observation& run = runs_[0];
    const KernelTotal first = run.kernels()[0];
    const double in_kernels = first.seconds / first.share;
    Section section{.title = title_,
                    .groups = {kernel_shares(run)},
                    .notes = run.notes(),
                    .has_failed = replayed_ == 0};
    const std::string times = fmt::format(
        "Its kernels take {} of its {}", format_seconds(in_kernels), format_seconds(run.seconds()));
    if (saved == 0) {
      section.verdict = fmt::format(
          "{}, and {}.", times,
          replayed_ == 0 ? "none could be replayed"
                         : "no setting that was tried is shown to be faster than its own");
    } else {
      // Kernels that overlap shorten the program by less.
      const double busy = busy_seconds(run, {{Event::Kind::kernel}});
      const double whole = run.seconds() / (run.seconds() - saved * busy / in_kernels);
      section.speed_ups = {{in_kernels / (in_kernels - saved),
                            "all its kernels, with the best settings against its own", true},
                           {whole, "the whole program, at most", true}};
      section.verdict = fmt::format(
          "{}. The best settings would save {}, which makes its kernels {} and the whole program "
          "at most {} as fast (predicted).",
          times, format_seconds(saved), measure::format_ratio(section.speed_ups[0].ratio),
          measure::format_ratio(whole));
    }
    if (in_kernels < run.seconds() / 2)
      section.verdict += " `breakeven trace` shows where the rest goes.";
    return section;
  }

  const Command& command_;
  const Setup& setup_;
  Report report_;
  std::string title_;
  measure::LoadWatch load_;
  TemporaryFolder folder_;
  std::optional<Builds> builds_;
  std::vector<Observation> runs_;  ///< one for each build
  std::optional<WorkerClient> worker_;
  int replayed_ = 0;
};

}  // namespace

Report tune(const Command& command, const Setup& setup) {
  if (command.source.empty() && command.words.empty())
    throw ValueError("there is no program to tune");
  if (command.source.empty() &&
      !(command.params.empty() && command.defines.empty() && command.include_folders.empty()))
    throw ValueError("--param, -D and -I need the source, as in `breakeven tune FILE --run`");
  if (!(command.timeout.value_or(1) > 0) || !(command.tolerance.value_or(1) > 0))
    throw ValueError("the timeout and the tolerance must be positive");
  return ProgramTuner(command, setup).run();
}

}  // namespace breakeven
