#include "tune/replay/recorded_kernel.hpp"

#include <fmt/ranges.h>

#include "core/units.hpp"
#include "measure/stopwatch.hpp"
#include "measure/trials.hpp"
#include "measure/verdicts.hpp"
#include "observe/symbols.hpp"
#include "tune/search/launch_line.hpp"
#include "tune/worker/worker_client.hpp"

namespace breakeven::tuning {
namespace {

using cuda::Geometry;
using observing::Recording;

/// Each costs a new worker, which loads the recording again.
constexpr int most_crashes = 3;
constexpr size_t most_finalists = 12;
/// A relative error that may be either rounding or a fault.
constexpr double slight_error = 0.03;

Record record_for(const Recording& recording, const Launch& launch, const std::string& fault) {
  const std::string name = observing::Signature::of(recording.entry).name;
  return {.op = name, .variant = name, .scope = Scope::kernel, .fault = fault, .launch = launch};
}

std::string in_c(const std::array<int64_t, 3>& extents) {
  return as_dim3(
      {std::to_string(extents[0]), std::to_string(extents[1]), std::to_string(extents[2])});
}

}  // namespace

Json RecordedKernel::load_request(const Recording& recording, double seconds) const {
  return {{"replay", "load"},  {"recording", recording},        {"seconds", seconds},
          {"keeps", is_kept_}, {"tolerance", terms_.tolerance}, {"timeout", terms_.timeout}};
}

RecordedKernel::RecordedKernel(ReplayChannel channel, const ReplayTerms& terms,
                               const Recording& recording, double seconds)
    : channel_(std::move(channel)),
      terms_(terms),
      recording_(recording),
      rules_{{recording.grid, recording.block, recording.shared_bytes}} {
  const auto establish = [&](const Json& request) {
    Json answer = channel_.ask(request);
    channel_.remember(request);
    return answer;
  };
  // A new worker may find the program's addresses free.
  for (int tries = 1;; ++tries) {
    try {
      baseline_ = establish(load_request(recording, seconds));
      break;
    } catch (const WorkerFailure& failure) {
      if (tries < 3 && std::string_view(failure.what()).ends_with("addresses are taken")) continue;
      throw Error(fmt::format("apart from the program it {}", failure.what()));
    }
  }
  for (const int segment : baseline_.probes) {
    try {
      establish({{"replay", "probe"}, {"segment", segment}});
    } catch (const WorkerFailure&) {
      // So the kernel reads that segment.
      if (++crashes_ == most_crashes) break;
    }
  }
  crashes_ = 0;
  baseline_ = establish({{"replay", "settle"}});
  if (const std::string fault = attempt(rules_.original).fault; !fault.empty()) {
    baseline_.doubt = "The program's own launch does not always give one result: it races.";
    records_[0].seconds = Estimate::exactly(baseline_.seconds);
    records_[0].fault.clear();
  }
}

const Record& RecordedKernel::attempt(const Geometry& geometry) {
  for (size_t i = 0; i < geometries_.size(); ++i) {
    if (geometries_[i].block == geometry.block && geometries_[i].grid == geometry.grid)
      return records_[i];
  }
  geometries_.push_back(geometry);
  try {
    const Json answer = channel_.ask({{"replay", "attempt"}, {"geometry", geometry}});
    const Record& record = records_.emplace_back(answer);
    if (!record.has_time() && geometry.block != rules_.original.block)
      least_error_ = lesser(least_error_, answer.at("error").get<double>());
    return record;
  } catch (const WorkerFailure& failure) {
    ++crashes_;
    return records_.emplace_back(record_for(recording_, {geometry.block, geometry.grid},
                                            fmt::format("it {}", failure.what())));
  }
}

void RecordedKernel::search(double seconds) {
  const measure::Stopwatch clock;
  if (!baseline_.doubt.empty() || !baseline_.overrun.empty()) return;
  rules_ =
      LaunchRules::find(rules_.original, terms_.multiprocessors, [&](const Geometry& geometry) {
        other_blocks_ += geometry.block != rules_.original.block ? 1 : 0;
        return attempt(geometry).seconds.median;
      });
  // What served to find the rules need be no setting that anyone would use.
  records_.resize(1);
  geometries_.resize(1);
  crashes_ = 0;
  int64_t too_many_threads = INT64_MAX;
  int64_t left_out = 0;
  for (const Geometry& geometry : rules_.candidates(terms_.multiprocessors)) {
    if (geometry.threads() >= too_many_threads) continue;
    if (clock.seconds() > 0.8 * seconds || crashes_ == most_crashes) {
      ++left_out;
      continue;
    }
    const int crashes = crashes_;
    attempt(geometry);
    if (crashes_ > crashes && geometry.threads() > rules_.original.threads())
      too_many_threads = geometry.threads();
  }
  if (left_out > 0) {
    notes_.push_back(fmt::format("{} left {} untried.",
                                 crashes_ == most_crashes ? "Its crashes" : "The budget",
                                 count_of(left_out, "setting")));
  }
  race(std::clamp(seconds - clock.seconds(), 0.1, 0.3 + 50 * lesser(baseline_.seconds, 0.04)));
}

void RecordedKernel::race(double seconds) {
  const auto time_of = [&](size_t i) { return records_[i].seconds.median; };
  const double best = measure::fastest(records_)->seconds.median;
  std::vector<size_t> finalists;
  for (size_t i = 1; i < records_.size(); ++i) {
    if (records_[i].has_time() && time_of(i) < 1.15 * best + 1e-6) finalists.push_back(i);
  }
  std::ranges::sort(finalists, {}, time_of);
  finalists.resize(lesser(finalists.size(), most_finalists));
  finalists.push_back(0);
  Json geometries = Json::array();
  for (const size_t i : finalists) geometries.push_back(geometries_[i]);
  const std::vector<Record> raced =
      channel_.ask({{"replay", "race"}, {"geometries", geometries}, {"seconds", seconds}});
  if (!raced.back().has_time()) {
    baseline_.doubt = "The program's own launch does not always give one result: it races.";
    records_.resize(1);
    return;
  }
  for (size_t i = 0; i < finalists.size(); ++i) records_[finalists[i]] = raced[i];
}

void RecordedKernel::add_failed_build(const Parameters& parameters, const std::string& fault,
                                      bool is_refused) {
  records_.push_back(record_for(recording_, {.block = {}, .parameters = parameters}, fault));
  records_.back().is_refused = is_refused;
}

void RecordedKernel::add_build(const Parameters& parameters, const Recording& recording) try {
  if (!std::exchange(is_kept_, true)) {
    channel_.ask({{"replay", "keep"}});
    channel_.remember({{"replay", "keep"}});
  }
  // A sum in place would differ because its start does, so such a build is not called wrong.
  const bool has_same_inputs = std::ranges::all_of(baseline_.inputs, [&](size_t i) {
    return i < recording.regions.size() &&
           recording.regions[i].before == recording_.regions[i].before;
  });
  channel_.ask(load_request(recording, baseline_.seconds));
  const std::string fault = baseline_.doubt.empty() ? channel_.ask({{"replay", "compare"}}) : "";
  if (!fault.empty() && !has_same_inputs)
    throw ValueError(
        "its inputs differ from those of the file as it is, so its result cannot be checked");
  if (!fault.empty()) return add_failed_build(parameters, fault, false);
  const Json geometries =
      Json::array({Geometry{recording.grid, recording.block, recording.shared_bytes}});
  Record& record = records_.emplace_back(
      channel_.ask({{"replay", "race"}, {"geometries", geometries}, {"seconds", 0.3}})[0]);
  record.launch.value().parameters = parameters;
  record.ceiling_share *= records_[0].bytes / record.bytes;
  record.bytes = records_[0].bytes;
} catch (const WorkerFailure& failure) {
  add_failed_build(parameters, fmt::format("it {}", failure.what()), false);
} catch (const ValueError& error) {
  add_failed_build(parameters, error.what(), true);
}

bool RecordedKernel::is_block_fixed() const {
  return rules_.is_block_fixed() && baseline_.doubt.empty() && baseline_.overrun.empty() &&
         least_error_ > slight_error;
}

std::string RecordedKernel::why_fixed() const {
  if (least_error_ <= slight_error) {
    return fmt::format(
        "Another block changes its result by {:.2g} of its size. That is more than usual, but a "
        "long sum can lose as much to rounding: --tolerance {:.1g} would accept it.",
        least_error_, 4 * least_error_);
  }
  const int64_t blocks = recording_.grid[0] * recording_.grid[1] * recording_.grid[2];
  if (blocks > 1 && baseline_.written <= 4 * blocks && 2 * baseline_.written >= blocks &&
      !rules_.strides) {
    return fmt::format(
        "Its output depends on its grid: it writes {} from {}, so another launch needs other code "
        "around it.",
        count_of(baseline_.written, "result"), count_of(blocks, "block"));
  }
  return fmt::format("Its block is fixed at {}: {} with other blocks did not give its result.",
                     format_extents(recording_.block),
                     other_blocks_ == 1 ? "1 launch" : format_count(other_blocks_) + " launches");
}

double RecordedKernel::conclude(Section& section) const {
  std::vector<Record> records = records_;
  // Threads that trade values get them right by chance, if all are the same.
  const bool is_too_plain =
      baseline_.is_uniform && !baseline_.inputs.empty() && records[0].launch->shared_bytes > 0;
  for (Record& record : records) {
    record.verified &= baseline_.doubt.empty() && !is_too_plain && records.size() > 1;
    record.launch.value().is_grid_swept = rules_.strides && record.launch->block[0] > 0;
  }
  measure::rank(records);
  section.assumptions = baseline_.guesses;
  section.notes.insert(section.notes.end(), notes_.begin(), notes_.end());
  const Record& own = records[0];
  const auto best = std::ranges::find(records, Rank::best, &Record::rank);
  const std::string takes = fmt::format("It takes {}.", format_seconds(own.seconds.median));
  double saved = 0;
  if (!baseline_.doubt.empty() || !baseline_.overrun.empty()) {
    section.verdict =
        fmt::format("{} So no other block was tried. {}",
                    baseline_.overrun.empty() ? baseline_.doubt : baseline_.overrun, takes);
  } else if (records.size() == 1) {
    section.verdict = fmt::format("{} {}", why_fixed(), takes);
  } else {
    section.verdict = fmt::format("For {}, {}.", own.op,
                                  measure::launch_verdict(records, &own, "the program's "));
    if (is_too_plain)
      section.verdict +=
          " All its results have one value, which is too trivial to check a use of shared memory.";
    if (best == records.begin()) section.verdict += " That is the program's own launch.";
    if (rules_.is_block_fixed()) section.notes.push_back(why_fixed());
  }
  if (best != records.end() && section.verdict.starts_with("For ") && measure::beats(*best, own)) {
    const Launch& launch = best->launch.value();
    saved = 1 - best->seconds.median / own.seconds.median;
    section.speed_ups.push_back(
        measure::speed_up(*best, own, "the best setting against the program's own launch"));
    if (const size_t number = best - records.begin(); number < geometries_.size()) {
      const int64_t shared = geometries_[number].shared_bytes;
      section.launch_line = fmt::format(
          "{}<<<{}, {}{}>>>(...);  // {}", own.op, in_c(launch.grid), in_c(launch.block),
          shared > 0 ? fmt::format(", {}", shared) : "", rules_.describe());
    }
    if (baseline_.is_uniform)
      section.notes.emplace_back(
          "All its results have one value, so a mixed-up index would not show.");
  }
  section.groups.push_back({Group::Kind::launches, "Launch settings", std::move(records)});
  return saved;
}

}  // namespace breakeven::tuning
