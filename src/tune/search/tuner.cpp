#include "tune/search/tuner.hpp"

#include <fmt/ranges.h>

#include <ranges>

#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"
#include "measure/stopwatch.hpp"
#include "measure/trials.hpp"
#include "measure/verdicts.hpp"
#include "tune/search/launch_line.hpp"

namespace breakeven::tuning {
namespace {

/// So many are tried in the order of their likelihood. The search takes over from there.
constexpr size_t opening_moves = 4;
constexpr size_t most_finalists = 16;

std::vector<std::vector<double>> points_of(const Analysis& analysis,
                                           const std::vector<Candidate>& candidates) {
  std::vector<std::vector<double>> points;
  points.reserve(candidates.size());
  for (const Candidate& candidate : candidates) points.push_back(analysis.coordinates(candidate));
  return points;
}

Json try_request(const Setting& setting, double best_seconds, bool is_new_answer) {
  return {{"task", "try"},
          {"setting", setting},
          {"best", best_seconds},
          {"is_new_answer", is_new_answer}};
}

bool overruns(const Record& record) { return record.fault.starts_with("it runs past the end"); }

}  // namespace

Tuner::Tuner(Program& program, Analysis& analysis, WorkerClient& worker,
             const std::string& hardware)
    : program_(program),
      analysis_(analysis),
      worker_(worker),
      candidates_(analysis.candidates()),
      search_(points_of(analysis, candidates_), 1),
      journal_(fmt::format("{} {} {}", analysis.fingerprint(), hardware, version())),
      has_reference_(analysis.plan().has_reference()) {}

int Tuner::agreed_answer() const {
  // Settings that leave the same part unwritten also agree, so the fullest result goes before the
  // commonest.
  std::vector<std::pair<int64_t, int>> standings(answers_,
                                                 {std::numeric_limits<int64_t>::max(), 0});
  for (const Outcome& outcome : std::views::values(outcomes_)) {
    if (outcome.answer < 0) continue;
    standings[outcome.answer].first = outcome.unwritten;
    --standings[outcome.answer].second;
  }
  return standings.empty()
             ? -1
             : static_cast<int>(std::ranges::min_element(standings) - standings.begin());
}

bool Tuner::is_right(const Outcome& outcome) const {
  return outcome.record.has_time() && (has_reference_ || outcome.answer == agreed_answer());
}

std::optional<size_t> Tuner::best() const {
  const int agreed = agreed_answer();
  std::optional<size_t> found;
  for (const auto& [number, outcome] : outcomes_) {
    if (!outcome.record.has_time() || outcome.answer != agreed) continue;
    if (!found || outcome.record.seconds.median < outcomes_.at(*found).record.seconds.median)
      found = number;
  }
  return found;
}

std::optional<Setting> Tuner::winner() {
  return best() ? std::optional(analysis_.setting(candidates_[*best()])) : std::nullopt;
}

size_t Tuner::choose_next() {
  std::vector<int> next = search_.suggest(usable_cores());
  if (outcomes_.size() < opening_moves || candidates_.size() <= 16) {
    next.clear();
    for (size_t i = 0; i < candidates_.size() && std::ssize(next) < usable_cores(); ++i) {
      if (!outcomes_.contains(i)) next.push_back(static_cast<int>(i));
    }
  }
  // While one must be compiled, the other cores compile those likely to follow it.
  if (program_.prepare(analysis_.parameters(candidates_[next[0]]))) {
    for (const int number : next) program_.prepare(analysis_.parameters(candidates_[number]));
  }
  return next[0];
}

Outcome Tuner::attempt(size_t number) {
  const Plan& plan = analysis_.plan();
  const Parameters& parameters = analysis_.parameters(candidates_[number]);
  Record failed{.op = plan.kernel,
                .variant = plan.kernel,
                .scope = Scope::kernel,
                .launch = Launch{.block = {}, .parameters = parameters}};
  for (const auto& [name, size] : plan.sizes) failed.shape.push_back(size);
  for (const Argument& each : plan.arguments)
    failed.dtype = each.is_written ? each.dtype : failed.dtype;
  try {
    const Setting setting = analysis_.setting(candidates_[number]);
    const Binding binding(plan.sizes, setting);
    failed.launch->block = setting.block;
    failed.launch->grid = binding.geometry.grid;
    failed.fault = std::ranges::min(binding.geometry.grid) < 1
                       ? ""
                       : certain_overrun(program_.build(parameters).kernel, plan, binding);
    if (failed.fault.empty())
      return worker_.ask(
          try_request(setting, best() ? outcomes_.at(*best()).record.seconds.median : 0, false));
  } catch (const WorkerFailure& failure) {
    failed.fault = fmt::format("it {}", failure.what());
  } catch (const FileError& error) {
    failed.fault = fmt::format("it does not compile: {}", first_line(error.what()));
    failed.is_refused = true;
  } catch (const ValueError& error) {
    failed.fault = error.what();
    failed.is_refused = true;
  }
  return {failed};
}

void Tuner::enter(size_t number, const Outcome& outcome, bool is_resumed) {
  if (outcome.answer == answers_) {
    // A worker holds the answers, and a new one learns them again from the settings that gave them.
    const Json request = try_request(analysis_.setting(candidates_[number]), 1, true);
    is_resumed ? worker_.establish(request) : worker_.remember(request);
    ++answers_;
  }
  outcomes_[number] = outcome;
  search_.tell(static_cast<int>(number),
               is_right(outcome) ? std::optional(outcome.record.seconds.median) : std::nullopt);
  if (!is_resumed) journal_.add(number, outcome);
}

/// The winner's parameters with the usual block and the whole grid.
std::optional<size_t> Tuner::baseline() {
  const size_t combination = candidates_[best().value()].combination;
  for (size_t number = 0; number < candidates_.size(); ++number) {
    if (candidates_[number].combination != combination) continue;
    const std::array<int64_t, 3> block = analysis_.setting(candidates_[number]).block;
    if (block[0] * block[1] * block[2] == 256) return number;
  }
  return std::nullopt;
}

void Tuner::settle_agreement(Section& section) {
  const int agreed = agreed_answer();
  const auto timed = std::ranges::count_if(
      std::views::values(outcomes_), [](const Outcome& each) { return each.record.has_time(); });
  const auto agreeing = std::ranges::count(std::views::values(outcomes_), agreed, &Outcome::answer);
  std::map<int, std::string> faults = {{-1, "the result differs: it is like no other"}};
  for (int answer = 0; answer < answers_; ++answer) {
    faults[answer] =
        answer == agreed
            ? ""
            : worker_.ask({{"task", "differences"}, {"found", answer}, {"known", agreed}})
                  .get<std::string>();
  }
  if (agreeing == 1 && timed > 1)
    faults[agreed] =
        "the result differs: no other setting gives it, so it needs --cpu or --expect to be "
        "trusted";
  if (timed == 1)
    section.notes.emplace_back(
        "Only one setting ran, so nothing has checked its result; --cpu or --expect would.");
  const bool is_trivial = best() && outcomes_.at(*best()).is_trivial;
  if (is_trivial)
    section.notes.emplace_back(
        "The outputs are all zeros or unwritten, so that the settings agree proves nothing; give "
        "the kernel its data with --arg, or add --cpu or --expect.");
  for (Outcome& outcome : std::views::values(outcomes_)) {
    if (!outcome.record.has_time()) continue;
    outcome.record.fault = faults[outcome.answer];
    outcome.record.verified = outcome.record.fault.empty() && timed > 1 && !is_trivial;
    if (!outcome.record.fault.empty()) outcome.record.seconds = outcome.record.warm = {};
  }
}

void Tuner::race(double seconds) {
  const auto time_of = [&](size_t number) { return outcomes_.at(number).record.seconds.median; };
  std::vector<size_t> finalists;
  for (const auto& [number, outcome] : outcomes_) {
    if (outcome.record.has_time() && time_of(number) < 1.15 * time_of(best().value()) + 1e-6)
      finalists.push_back(number);
  }
  std::ranges::sort(finalists, {}, time_of);
  finalists.resize(lesser(finalists.size(), most_finalists));
  if (const auto usual = baseline();
      usual && outcomes_.at(*usual).record.has_time() && std::ranges::count(finalists, *usual) == 0)
    finalists.push_back(*usual);

  Json settings = Json::array();
  for (const size_t number : finalists) settings.push_back(analysis_.setting(candidates_[number]));
  const std::vector<Record> records =
      worker_.ask({{"task", "race"}, {"settings", settings}, {"seconds", seconds}});
  for (size_t i = 0; i < finalists.size(); ++i) {
    Record& record = outcomes_[finalists[i]].record;
    const bool was_verified = record.verified;
    record = records[i];
    record.verified = was_verified;
  }
}

std::string Tuner::verdict(const std::vector<Record>& records, Section& section) {
  const Record* usual = nullptr;
  if (const auto number = best() ? baseline() : std::nullopt;
      number && outcomes_.contains(*number)) {
    const std::string name = measure::describe(outcomes_.at(*number).record.launch.value());
    usual = measure::fastest(records, [&](const Record& record) {
      return measure::describe(record.launch.value()) == name;
    });
  }
  const std::string text =
      fmt::format("For {}, {}", analysis_.plan().kernel, measure::launch_verdict(records, usual));
  if (!analysis_.is_guarded() && std::ranges::any_of(records, overruns)) {
    std::vector<std::string> safe;
    for (const Record& record : records) {
      if (record.has_time()) safe.push_back(format_extents(record.launch.value().block));
    }
    section.notes.push_back(fmt::format(
        "The kernel has no bounds check, so only blocks that divide the size are safe{}{}.",
        safe.empty() ? "" : ": ", fmt::join(safe, ", ")));
  }
  if (!best()) return text + ".";

  const Outcome& winning = outcomes_.at(*best());
  const Launch& launch = winning.record.launch.value();
  if (winning.unwritten > 0)
    section.notes.push_back(fmt::format("{} entries of the outputs are never written.",
                                        format_count(winning.unwritten)));
  section.launch_line = launch_line(program_, analysis_.plan(), winner().value());
  if (usual != nullptr && baseline() != best() && winning.record.verified) {
    section.speed_ups.push_back(measure::speed_up(
        winning.record, *usual,
        "the best setting against a block of " + format_extents(usual->launch.value().block)));
  }
  return fmt::format("{}. It takes {} and {} of shared memory, at {:.0f}% occupancy.", text,
                     count_of(launch.registers, "register"), format_bytes(launch.shared_bytes),
                     100 * launch.occupancy);
}

void Tuner::run(double seconds, Section& section) {
  const measure::Stopwatch clock;
  for (const auto& [number, outcome] : journal_.earlier()) {
    if (number < candidates_.size() && !outcomes_.contains(number) && outcome.answer <= answers_)
      enter(number, outcome, true);
  }
  if (!outcomes_.empty())
    section.notes.push_back(fmt::format("Resumed with {} from an interrupted run.",
                                        count_of(std::ssize(outcomes_), "setting")));
  // It goes on past the budget until something is right, or that has become unlikely.
  const auto has_time = [&] {
    return clock.seconds() < 0.85 * seconds || outcomes_.size() < (best() ? 2 : 16);
  };
  while (outcomes_.size() < candidates_.size() && has_time()) {
    const size_t number = choose_next();
    enter(number, attempt(number), false);
  }
  if (const auto usual = best() ? baseline() : std::nullopt; usual && !outcomes_.contains(*usual))
    enter(*usual, attempt(*usual), false);
  if (outcomes_.size() < candidates_.size()) {
    section.notes.push_back(fmt::format("The budget allowed a search of {} of the {} settings.",
                                        outcomes_.size(), format_count(std::ssize(candidates_))));
  }
  if (!has_reference_) settle_agreement(section);
  try {
    if (best())
      race(std::clamp(0.25 * clock.seconds(), lesser(0.5, seconds), 0.15 * greater(seconds, 4.0)));
  } catch (const WorkerFailure& failure) {
    throw Error(fmt::format("{} ran once with its best settings, but when they were repeated it {}",
                            analysis_.plan().kernel, failure.what()));
  }
  journal_.remove();

  const bool sweeps_grid = std::ranges::any_of(candidates_, &Candidate::grid);
  Group group{Group::Kind::launches, "Launch settings"};
  for (Outcome& outcome : std::views::values(outcomes_)) {
    outcome.record.launch.value().is_grid_swept = sweeps_grid;
    group.records.push_back(outcome.record);
  }
  std::ranges::stable_sort(group.records, {},
                           [](const Record& record) { return record.launch.value().block; });
  measure::rank(group.records);
  section.verdict = verdict(group.records, section);
  section.has_failed = !best();
  section.groups.push_back(std::move(group));
}

}  // namespace breakeven::tuning
