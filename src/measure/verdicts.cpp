#include "measure/verdicts.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "core/threads.hpp"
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
    Record whole = *gpu;
    for (double* seconds : {&whole.seconds.median, &whole.seconds.low, &whole.seconds.high})
      *seconds += with_start_up ? gpu->phases.start_up : 0;
    speed_ups.push_back(speed_up(whole, *cpu, includes));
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

bool is_close(const Record& a, const Record& b) { return !beats(a, b) && !beats(b, a); }

std::string cpu_verdict(const std::vector<Record>& records, const Record& cpu) {
  std::string text = fmt::format("Only the CPU was timed: {} takes {}", name_as_baseline(cpu),
                                 format_seconds(cpu.seconds.median));
  const Record* loop =
      fastest(records, [](const Record& record) { return record.scope == Scope::one_core; });
  const bool has_loop = loop != nullptr && loop != &cpu;
  if (has_loop) {
    text += fmt::format(", {} as fast as {}{}", format_ratio(ratio(*loop, cpu)),
                        name_as_baseline(*loop),
                        is_close(cpu, *loop) ? ", which is too close to call" : "");
  }
  return text + (cpu.predicted || (has_loop && loop->predicted) ? " (predicted)." : ".");
}

std::string gpu_verdict(const Leaders& best, int64_t repaying) {
  const Record& cpu = *best.cpu;
  const std::string baseline = name_as_baseline(cpu);
  const bool is_best_case = best.resident->is_best_case;
  const char* is = is_best_case ? "may be" : "is";
  const auto speed = [&](const Record* gpu) {
    return (is_best_case ? "at best " : "") + format_ratio(ratio(cpu, *gpu));
  };
  const auto judged = [&](const Record* gpu) {
    return speed(gpu) + (is_close(*gpu, cpu) ? ", too close to call," : "");
  };
  const bool can_pin = best.pinned != nullptr;
  if (best.ordinary == nullptr) {
    return fmt::format(
        "With the data already there the GPU is {} against {}; a larger budget would time the "
        "copies too",
        judged(best.resident), baseline);
  }
  if (beats(*best.ordinary, cpu)) {
    return fmt::format(
        "The GPU {} worth it: it is {} as fast as {} with the copies from ordinary memory, and {} "
        "with the data already there",
        is, speed(best.ordinary), baseline, speed(best.resident));
  }
  if (is_close(*best.ordinary, cpu)) {
    return fmt::format(
        "It is too close to call: the GPU is {} as fast as {} with the copies from ordinary "
        "memory, and {} with the data already there",
        speed(best.ordinary), baseline, judged(best.resident));
  }
  if (can_pin && beats(*best.pinned, cpu)) {
    return fmt::format(
        "The GPU {} worth it only from pinned memory, where it is {} as fast as {}, or with the "
        "data already there ({}); from ordinary memory it is {}",
        is, speed(best.pinned), baseline, speed(best.resident), speed(best.ordinary));
  }
  if (beats(*best.resident, cpu)) {
    return fmt::format(
        "The GPU {} worth it {}if the data stays there for {} or more: it is then {} as fast as "
        "{}, but {} with the copies{}",
        is, can_pin && beats(cpu, *best.pinned) ? "only " : "", count_of(repaying, "operation"),
        speed(best.resident), baseline, speed(best.ordinary),
        can_pin && is_close(*best.pinned, cpu) ? "; from pinned memory it is too close to call"
                                               : "");
  }
  if (is_close(*best.resident, cpu)) {
    return fmt::format(
        "With the data already there it is too close to call: the GPU is {} as fast as {}, and "
        "with the copies it loses, at {}",
        speed(best.resident), baseline, speed(best.ordinary));
  }
  return fmt::format(
      "The GPU is not worth it at this size: even with the data already there it is {}{} as fast "
      "as {}",
      is_best_case ? "" : "only ", speed(best.resident), baseline);
}

/// What a baseline on one core leaves unused. Its ceiling is that of all cores.
std::string all_cores_bound(const Leaders& best) {
  const Record& cpu = *best.cpu;
  const double seconds = cpu.seconds.median * greater(1.0 / usable_cores(), cpu.ceiling_share);
  const auto against = [&](const Record* gpu) {
    return format_ratio(seconds / gpu->seconds.median);
  };
  std::string text = fmt::format(" On all cores ({}), {} could at best take {}", usable_cores(),
                                 cpu.variant, format_seconds(seconds));
  if (best.ordinary != nullptr) {
    text += fmt::format(", which would leave the GPU {} with the copies and {} without",
                        against(best.ordinary), against(best.resident));
  }
  return text + ".";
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
  if (launch.is_grid_swept)
    text += fmt::format(" in {} block{}", format_extents(launch.grid),
                        std::ranges::max(launch.grid) > 1 ? "s" : "");
  if (launch.per_thread > 1) text += fmt::format(", {} a thread", launch.per_thread);
  for (const auto& [name, value] : launch.parameters) text += fmt::format(", {}={}", name, value);
  return text;
}

std::string format_ratio(double ratio) {
  return ratio < 0.01 ? fmt::format("{:.1g}x", ratio) : format_figure(ratio) + "x";
}

std::string name_as_baseline(const Record& cpu) {
  const bool is_noun = cpu.variant.ends_with(" loop");
  return fmt::format("{}{} on {}", is_noun ? "the " : "", cpu.variant,
                     cpu.scope == Scope::one_core ? "one core" : "all cores of the CPU");
}

SpeedUp speed_up(const Record& fast, const Record& slow, std::string includes) {
  return {ratio(slow, fast), std::move(includes), fast.predicted || slow.predicted,
          is_close(fast, slow)};
}

void judge_variants(const std::vector<Record>& records, Section& section) {
  Leaders best(records);
  if (best.cpu == nullptr) return;
  list_speed_ups(records, best, section.speed_ups);
  if (best.resident == nullptr) {
    best.ordinary = nullptr;
    section.verdict = cpu_verdict(records, *best.cpu);
  } else {
    const bool is_predicted = best.cpu->predicted || best.resident->predicted;
    if (best.ordinary != nullptr && beats(*best.resident, *best.cpu)) {
      const double copies = best.ordinary->seconds.median - best.resident->seconds.median;
      const double gain = best.cpu->seconds.median - best.resident->seconds.median;
      section.repaying_operations =
          greater<int64_t>(1, static_cast<int64_t>(std::ceil(copies / gain)));
      section.notes.push_back(fmt::format(
          "At this size, the copies from ordinary memory are repaid by {} on data that stays on "
          "the GPU{}.",
          count_of(section.repaying_operations, "operation"), is_predicted ? " (predicted)" : ""));
    }
    section.verdict = gpu_verdict(best, section.repaying_operations);
    if (section.verdict.ends_with(',')) section.verdict.pop_back();
    section.verdict += is_predicted ? " (predicted)." : ".";
  }
  const auto uses_all_cores = [](const Record& record) {
    return record.scope == Scope::all_cores && record.has_time();
  };
  if (best.cpu->scope == Scope::one_core && std::ranges::none_of(records, uses_all_cores))
    section.verdict += all_cores_bound(best);
}

std::string launch_verdict(const std::vector<Record>& records, const Record* usual,
                           const char* whose) {
  constexpr size_t named_ties = 4;
  const auto best = std::ranges::find(records, Rank::best, &Record::rank);
  if (best == records.end()) {
    const Record* unchecked = fastest(records);
    if (unchecked == nullptr) return "no setting gave the right result";
    return fmt::format("a block of {} takes {}, but nothing has checked its result",
                       describe(unchecked->launch.value()),
                       format_seconds(unchecked->seconds.median));
  }
  std::vector<std::string> ties;
  for (const Record& record : records) {
    if (record.rank == Rank::tied) ties.push_back(describe(record.launch.value()));
  }
  if (!ties.empty() && ties.size() + 1 == records.size()) {
    return fmt::format("all {} settings are tied, at about {}: it is too close to call",
                       records.size(), format_seconds(best->seconds.median));
  }
  std::string text = fmt::format("a block of {} is fastest, at {}", describe(best->launch.value()),
                                 format_seconds(best->seconds.median));
  if (ties.size() > named_ties) text += fmt::format(", tied with {} others", ties.size());
  if (!ties.empty() && ties.size() <= named_ties)
    text += fmt::format(", tied with {}", fmt::join(ties, " and "));
  if (usual == nullptr || !usual->has_time() || usual == &*best) return text;
  const std::string baseline = fmt::format("{}block of {}", whose, describe(usual->launch.value()));
  return text + (beats(*best, *usual)
                     ? fmt::format("; that is {} as fast as {}", format_ratio(ratio(*usual, *best)),
                                   baseline)
                     : fmt::format("; against {} it is too close to call", baseline));
}

std::string limit_of(const Record& record, int multiprocessors) {
  constexpr double brief = 10e-6;
  constexpr double near_the_ceiling = 0.5;
  const auto& [x, y, z] = record.launch.value().grid;
  const bool knows_memory = record.ceiling == "memory";
  if (knows_memory && record.ceiling_share >= near_the_ceiling)
    return fmt::format("Memory limits it: it reaches {:.0f}% of that rate.",
                       100 * record.ceiling_share);
  if (record.seconds.median < brief)
    return "So short a kernel is limited by the cost of its launch.";
  if (x * y * z < multiprocessors) {
    return fmt::format("Too few blocks limit it: it has {} for {} multiprocessors.", x * y * z,
                       multiprocessors);
  }
  if (!knows_memory) return "";
  return fmt::format(
      "Arithmetic limits it, or scattered or repeated accesses: its data alone would take {:.2g}% "
      "of its time.",
      100 * record.ceiling_share);
}

std::string version_verdict(const std::vector<Record>& records) {
  const auto named = [](const Record& record) {
    return fmt::format("{} {}", record.variant, what_it_includes(record.scope));
  };
  const auto best = std::ranges::find(records, Rank::best, &Record::rank);
  if (best == records.end()) return "No two versions agree, so nothing has checked a result.";
  std::string text =
      fmt::format("The fastest is {}, at {}", named(*best), format_seconds(best->seconds.median));
  for (const Record& record : records) {
    if (record.rank == Rank::tied)
      text += fmt::format("; against {} it is too close to call", named(record));
  }
  if (records[0].rank == Rank::slower && records[0].has_time())
    text += fmt::format("; that is {} as fast as {}", format_ratio(ratio(records[0], *best)),
                        named(records[0]));
  return text + ".";
}

void review(Section& section, const std::string& busy, const std::string& overrun) {
  section.is_busy = !busy.empty();
  section.verdict += busy;
  if (!overrun.empty()) section.notes.push_back(overrun);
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
