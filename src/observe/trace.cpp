#include "observe/trace.hpp"

#include <fmt/ranges.h>

#include <breakeven/questions.hpp>
#include <map>

#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/units.hpp"
#include "measure/lab.hpp"
#include "measure/verdicts.hpp"
#include "observe/symbols.hpp"

namespace breakeven {
namespace observing {
namespace {

using Kind = Event::Kind;

struct Phase {
  const char* name;
  std::vector<Kind> kinds;
  bool is_on_gpu;
};

/// An instant counts for the first of these that goes on.
const std::vector<Phase> phases = {
    {"kernels", {Kind::kernel}, true},
    {"upload", {Kind::upload}, true},
    {"download", {Kind::download}, true},
    {"copies within the GPU", {Kind::device_copy}, true},
    {"start-up", {Kind::start_up}, false},
    {"allocation", {Kind::allocation, Kind::release}, false},
    {"waits", {Kind::wait, Kind::upload_call, Kind::download_call}, false},
};

bool is_among(const Event& event, std::span<const Kind> kinds) {
  return std::ranges::count(kinds, event.kind) > 0;
}

Record share_of(const std::string& name, bool is_on_gpu, double seconds, double whole,
                int64_t count) {
  return {.op = name,
          .variant = name,
          .scope = is_on_gpu ? Scope::kernel : Scope::one_core,
          .seconds = Estimate::exactly(seconds),
          .count = count,
          .share = seconds / whole};
}

Group phase_shares(const Observation& observation) {
  Group group{Group::Kind::shares, "Where the time goes"};
  std::vector<Kind> so_far;
  double counted = 0;
  for (const Phase& phase : phases) {
    so_far.insert(so_far.end(), phase.kinds.begin(), phase.kinds.end());
    const double seconds = busy_seconds(observation, so_far) - counted;
    counted += seconds;
    Record record = share_of(phase.name, phase.is_on_gpu, seconds, observation.seconds(), 0);
    for (const Event& event : observation.events) {
      if (event.kind != phase.kinds[0]) continue;
      ++record.count;
      if (event.kind == Kind::upload || event.kind == Kind::download)
        record.bytes += static_cast<double>(event.bytes);
    }
    if (seconds > 0) group.records.push_back(record);
  }
  group.records.push_back(share_of("the host's own code, with the GPU idle", false,
                                   greater(0.0, observation.seconds() - counted),
                                   observation.seconds(), 0));
  return group;
}

/// Neighbours that no chart could tell apart become one span.
std::vector<Span> timeline_of(const Observation& observation) {
  constexpr int most_lanes = 16;
  const double resolution = observation.seconds() / 1000;
  const auto at = [&](int64_t time) {
    return 1e-9 * static_cast<double>(time - observation.start);
  };
  std::map<std::pair<uint32_t, uint32_t>, int> lanes;
  std::map<std::pair<int, const char*>, size_t> latest;
  std::vector<Span> spans;
  for (const Event& event : observation.events) {
    const auto phase = std::ranges::find_if(
        phases, [&](const Phase& each) { return is_among(event, each.kinds); });
    if (phase == phases.end()) continue;
    const int lane =
        phase->is_on_gpu
            ? lesser<int>(
                  lanes.try_emplace({event.process, event.stream}, lanes.size()).first->second,
                  most_lanes - 1)
            : -1;
    const auto [last, is_first] = latest.try_emplace({lane, phase->name}, spans.size());
    if (!is_first && at(event.start) < spans[last->second].end + resolution) {
      spans[last->second].end = greater(spans[last->second].end, at(event.end));
      continue;
    }
    last->second = spans.size();
    spans.push_back({0, lane, phase->name, at(event.start), at(event.end)});
  }
  return spans;
}

std::string verdict_of(const Section& section, double seconds) {
  constexpr size_t most_named = 3;
  const std::vector<Record>& shares = section.groups[0].records;
  const Record& largest = *std::ranges::max_element(shares, {}, &Record::share);
  const double in_kernels = shares[0].op == phases[0].name ? shares[0].share : 0;
  std::string text = fmt::format("Of the program's {}, kernels take {:.1f}%",
                                 format_seconds(seconds), 100 * in_kernels);
  if (largest.op != phases[0].name)
    text += fmt::format(", and {:.0f}% goes to {}", 100 * largest.share, largest.op);
  text += ".";
  size_t named = 0;
  for (const auto& [saved, change] : section.savings) {
    if (saved >= 0.01 * seconds && named++ < most_named)
      text += fmt::format(" To save up to {}, {}.", format_seconds(saved), change);
  }
  if (named == 0)
    text += " No change to its copies, launches or allocations would save 1% of that.";
  if (in_kernels >= 0.1) text += " `breakeven tune` tries other blocks for its kernels.";
  return text;
}

Prices measure_prices(Location gpu) {
  constexpr measure::StoppingRule rule{.budget_seconds = 0.03};
  Array pinned;
  const double pinning =
      measure::seconds_for([&] { pinned = Array::pinned({64 * mebibyte}, DType::uint8); });
  const auto bytes = static_cast<double>(byte_count(pinned));
  Rates delays;
  measure::measure_delays(gpu, delays, rule);
  return {bytes / measure::copy_seconds(pinned, gpu, rule), bytes / pinning, delays.step};
}

}  // namespace

double busy_seconds(const Observation& observation, std::span<const Kind> kinds) {
  int64_t busy = 0;
  int64_t reached = observation.start;
  for (const Event& event : observation.events) {
    const int64_t end = lesser(event.end, observation.end);
    if (!is_among(event, kinds) || end <= greater(event.start, reached)) continue;
    busy += end - greater(event.start, reached);
    reached = end;
  }
  return 1e-9 * static_cast<double>(busy);
}

Group kernel_shares(const Observation& observation) {
  constexpr size_t most_rows = 12;
  Group group{Group::Kind::shares, "Its kernels"};
  for (const KernelTotal& kernel : observation.kernels()) {
    if (group.records.size() < most_rows) {
      group.records.push_back(share_of(Signature::of(kernel.entry).name, true, kernel.seconds,
                                       kernel.seconds / kernel.share, kernel.launches));
      continue;
    }
    Record& rest = group.records.back();
    rest = share_of("all the others", true, rest.seconds.median + kernel.seconds,
                    kernel.seconds / kernel.share, rest.count + kernel.launches);
  }
  return group;
}

Section trace_of(const Observation& observation, const Prices& prices) {
  Section section{.groups = {phase_shares(observation), kernel_shares(observation)},
                  .timeline = timeline_of(observation),
                  .savings = savings_of(observation, prices),
                  .notes = observation.notes(),
                  .has_failed = !observation.failure.empty()};
  section.verdict = verdict_of(section, observation.seconds());
  return section;
}

}  // namespace observing

Report trace(const Command& command, const Setup& setup) {
  using namespace observing;
  if (command.words.empty())
    throw ValueError("trace needs a command, as in `breakeven trace -- ./program`");
  const TemporaryFolder folder;
  const Request request{folder.path() / "run", folder.path() / "memory", find_cupti()};
  if (const std::string reason = measure::survey(setup).no_gpu_reason; !reason.empty())
    throw DeviceError("no GPU: " + reason);
  measure::LoadWatch load;
  const Observation observation = observe(command.words, request, setup);
  const double others = load.take();
  if (observation.events.empty()) {
    throw Error(
        fmt::format("{} never used CUDA{}", command.words[0],
                    observation.failure.empty() ? "" : ", and failed: " + observation.failure));
  }
  // Only now, so that the program has had the GPU to itself.
  measure::Lab lab(setup, 1);
  lab.require_gpu();
  Report report = lab.report();
  Section& section =
      report.sections.emplace_back(trace_of(observation, measure_prices(*lab.gpu())));
  section.title = fmt::format("{}", fmt::join(command.words, " "));
  measure::review(section, measure::busy_sentence(others, lab.instruments().lost_share()));
  return report;
}

}  // namespace breakeven
