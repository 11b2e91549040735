#include "measure/verdicts.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "core/portable.hpp"
#include "core/units.hpp"
#include "measure/trials.hpp"

namespace breakeven::measure {
namespace {

std::string what_it_includes(Scope scope) {
  switch (scope) {
    case Scope::one_core: return "on one core";
    case Scope::all_cores: return "on all cores";
    case Scope::launch: return "launched, not finished";
    case Scope::kernel: return "alone, with no launch or copies";
    case Scope::resident: return "with the data already on the GPU";
    case Scope::pinned: return "with the copies from pinned memory";
    default: return "with the copies from ordinary memory";
  }
}

double ratio(const Record& slow, const Record& fast) {
  return slow.seconds.median / fast.seconds.median;
}

/// The fastest right row of each scope.
struct Leaders {
  const Record* cpu;
  const Record* resident;
  const Record* pinned;
  const Record* ordinary;

  explicit Leaders(const std::vector<Record>& records) {
    const auto in = [&](Scope scope) {
      return fastest(records, [&](const Record& record) { return record.scope == scope; });
    };
    cpu = fastest(records, [](const Record& record) { return !is_on_gpu(record.scope); });
    resident = in(Scope::resident);
    pinned = in(Scope::pinned);
    ordinary = in(Scope::ordinary);
  }
};

void list_speed_ups(const std::vector<Record>& records, const Leaders& best,
                    std::vector<SpeedUp>& speed_ups) {
  const auto add = [&](const Record* gpu, const Record* cpu, bool with_start_up = false) {
    if (gpu == nullptr || cpu == nullptr || !cpu->has_time()) return;
    const std::string includes = fmt::format(
        "{} {}{}, against {} {}", gpu->variant,
        with_start_up ? "with those copies" : what_it_includes(gpu->scope),
        with_start_up ? " and CUDA's start-up" : "", cpu->variant, what_it_includes(cpu->scope));
    if (std::ranges::count(speed_ups, includes, &SpeedUp::includes) > 0) return;
    speed_ups.push_back(
        {cpu->seconds.median / (gpu->seconds.median + (with_start_up ? gpu->phases.start_up : 0)),
         includes, gpu->predicted || cpu->predicted});
  };
  // First the figures that a hand-written comparison gives.
  if (const Record* kernel =
          fastest(records, [](const Record& record) { return record.scope == Scope::kernel; })) {
    const Record* trip = fastest(records, [&](const Record& record) {
      return record.variant == kernel->variant && record.scope == Scope::ordinary;
    });
    for (const Record& loop : records) {
      if (loop.scope != Scope::one_core) continue;
      add(kernel, &loop);
      add(trip, &loop);
    }
  }
  for (const Record* gpu : {best.resident, best.pinned, best.ordinary}) add(gpu, best.cpu);
  if (best.ordinary != nullptr && best.ordinary->phases.start_up > 0)
    add(best.ordinary, best.cpu, true);
}

std::string cpu_verdict(const std::vector<Record>& records, const Record& cpu) {
  std::string text = fmt::format("Only the CPU was timed: {} takes {} {}", cpu.variant,
                                 format_seconds(cpu.seconds.median), what_it_includes(cpu.scope));
  const Record* loop =
      fastest(records, [](const Record& record) { return record.scope == Scope::one_core; });
  if (loop != nullptr && loop != &cpu) {
    text += fmt::format(", {} as fast as the {}{}", format_ratio(ratio(*loop, cpu)), loop->variant,
                        loop->predicted && !cpu.predicted ? " (predicted)" : "");
  }
  return text + (cpu.predicted ? " (predicted)." : ".");
}

std::string gpu_verdict(const Leaders& best, int64_t repaying) {
  const auto wins = [&](const Record* gpu) { return is_faster(gpu->seconds, best.cpu->seconds); };
  const auto speed = [&](const Record* gpu) { return format_ratio(ratio(*best.cpu, *gpu)); };
  if (wins(best.ordinary)) {
    return fmt::format(
        "The GPU is worth it: it is {} as fast as the CPU with the copies from ordinary memory, "
        "and {} with the data already there",
        speed(best.ordinary), speed(best.resident));
  }
  if (wins(best.pinned)) {
    return fmt::format(
        "The GPU is worth it only from pinned memory, where it is {} as fast as the CPU, or with "
        "the data already there ({}); from ordinary memory it is {}",
        speed(best.pinned), speed(best.resident), speed(best.ordinary));
  }
  if (wins(best.resident)) {
    return fmt::format(
        "The GPU is worth it only if the data stays there for {} or more: it is then {} as fast as "
        "the CPU, but {} with the copies",
        count_of(repaying, "operation"), speed(best.resident), speed(best.ordinary));
  }
  return fmt::format(
      "The GPU is not worth it at this size: even with the data already there it is only {} as "
      "fast as the CPU",
      speed(best.resident));
}

}  // namespace

std::string describe(Scope scope) {
  constexpr std::array names = {"CPU, one core",       "CPU, all cores",  "GPU, launch alone",
                                "GPU, kernel alone",   "GPU, data there", "GPU, pinned memory",
                                "GPU, ordinary memory"};
  return names[static_cast<int>(scope)];
}

std::string describe(const Launch& launch) {
  std::string text = launch.block[0] == 0 ? "any" : format_extents(launch.block);
  if (launch.is_grid_swept) text += fmt::format(" in {} blocks", format_extents(launch.grid));
  if (launch.per_thread > 1) text += fmt::format(", {} a thread", launch.per_thread);
  for (const auto& [name, value] : launch.parameters) text += fmt::format(", {}={}", name, value);
  return text;
}

std::string format_ratio(double ratio) {
  return ratio < 0.01 ? fmt::format("{:.1g}x", ratio) : format_figure(ratio) + "x";
}

void judge_variants(const std::vector<Record>& records, Section& section) {
  const Leaders best(records);
  if (best.cpu == nullptr) return;
  list_speed_ups(records, best, section.speed_ups);
  if (best.resident == nullptr || best.pinned == nullptr || best.ordinary == nullptr) {
    section.verdict = best.resident == nullptr
                          ? cpu_verdict(records, *best.cpu)
                          : fmt::format(
                                "With the data already there the GPU is {} as fast as the CPU "
                                "(predicted); a larger budget would time the copies too.",
                                format_ratio(ratio(*best.cpu, *best.resident)));
    return;
  }
  const bool is_predicted = best.cpu->predicted || best.resident->predicted;
  if (is_faster(best.resident->seconds, best.cpu->seconds)) {
    const double copies = best.ordinary->seconds.median - best.resident->seconds.median;
    const double gain = best.cpu->seconds.median - best.resident->seconds.median;
    section.repaying_operations =
        greater<int64_t>(1, static_cast<int64_t>(std::ceil(copies / gain)));
    section.notes.push_back(fmt::format(
        "At this size, the copies from ordinary memory are repaid by {} on data that stays on the "
        "GPU{}.",
        count_of(section.repaying_operations, "operation"), is_predicted ? " (predicted)" : ""));
  }
  section.verdict =
      gpu_verdict(best, section.repaying_operations) + (is_predicted ? " (predicted)." : ".");
}

std::string launch_verdict(const std::vector<Record>& records) {
  constexpr size_t named_ties = 4;
  const Record* best = fastest(records);
  if (best == nullptr) return "no setting gave the right result";
  std::vector<std::string> ties;
  for (const Record& record : records) {
    if (record.rank == Rank::tied) ties.push_back(describe(record.launch.value()));
  }
  if (!ties.empty() && ties.size() + 1 == records.size()) {
    return fmt::format("all {} settings are tied, at about {}", records.size(),
                       format_seconds(best->seconds.median));
  }
  std::string text = fmt::format("a block of {} is fastest, at {}", describe(best->launch.value()),
                                 format_seconds(best->seconds.median));
  if (ties.size() > named_ties) return text + fmt::format(", tied with {} others", ties.size());
  return ties.empty() ? text : text + fmt::format(", tied with {}", fmt::join(ties, " and "));
}

void review(Section& section) {
  std::set<std::string> wrong;
  int disturbed = 0;
  int throttled = 0;
  bool has_parts = false;
  for (const Group& group : section.groups) {
    for (const Record& record : group.records) {
      if (!record.fault.empty() && !record.is_refused) wrong.insert(record.variant);
      if (group.kind == Group::Kind::sweep) continue;
      has_parts = has_parts || (record.predicted && record.verified);
      if (record.seconds.is_doubtful())
        ++(record.seconds.throttled > record.seconds.disturbed ? throttled : disturbed);
    }
  }
  if (has_parts)
    section.notes.emplace_back(
        "What would take too long was verified and timed on a part of the job, and is marked "
        "predicted.");
  if (throttled > 0)
    section.notes.push_back(
        fmt::format("* The GPU's clock was under 75% of its top in many samples of {}.",
                    count_of(throttled, "row")));
  if (disturbed > 0)
    section.notes.push_back(
        fmt::format("* Something else on the machine disturbed many samples of {}.",
                    count_of(disturbed, "row")));
  if (wrong.empty() || section.expects_faults) return;
  section.has_failed = true;
  section.verdict = fmt::format("WRONG: {} did not give the right result. {}",
                                fmt::join(wrong, " and "), section.verdict);
}

}  // namespace breakeven::measure
