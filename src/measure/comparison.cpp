#include "measure/comparison.hpp"

#include <list>

#include "core/shape.hpp"
#include "cpu/cache.hpp"

namespace breakeven::measure {
namespace {

using Kind = Variant::Kind;

std::vector<Scope> scopes_of(const Variant& variant) {
  switch (variant.kind) {
    case Kind::one_core: return {Scope::one_core};
    case Kind::all_cores: return {Scope::all_cores};
    case Kind::kernel: return {Scope::kernel, Scope::resident, Scope::pinned, Scope::ordinary};
    case Kind::gpu_call: return {Scope::resident};
    case Kind::gpu_function:
    case Kind::gpu_trip: break;
  }
  return {Scope::resident, Scope::pinned, Scope::ordinary};
}

bool is_trip(Scope scope) { return scope >= Scope::pinned; }

Record predicted_record(Lab& lab, const Workload& workload, const Variant& variant, Scope scope) {
  const auto& [rates, link] = lab.predicted_gpu().value().measured;
  Record record = workload.blank;
  record.variant = variant.name;
  record.scope = scope;
  record.predicted = true;
  record.is_best_case = variant.is_best_case;
  record.phases.compute = variant.predict(rates) + rates.wait;
  // The range in which predictions have been found to lie.
  const auto about = [](double seconds) { return Estimate{seconds, seconds / 1.1, 2 * seconds}; };
  record.seconds = about(record.phases.compute);
  if (!is_trip(scope)) return record;
  const auto seconds = [&](int64_t up, int64_t down, double compute) {
    const int copies =
        (up > 0 ? 1 : 0) + (down > 0 ? 1 : 0) + (up > 0 && workload.operands.size() > 2 ? 1 : 0);
    return trip_seconds(
        link,
        scope == Scope::pinned ? Traffic{up, down, 0, copies} : Traffic{0, 0, up + down, copies},
        compute);
  };
  record.phases.upload = seconds(workload.bytes_read(), 0, 0);
  record.phases.download = seconds(0, workload.bytes_written(), 0);
  record.seconds =
      about(seconds(workload.bytes_read(), workload.bytes_written(), record.phases.compute));
  return record;
}

/// A part of a workload on which to time a variant, if the whole takes longer than `seconds`.
std::optional<Workload> part_in_time(Lab& lab, const Workload& workload, size_t variant,
                                     double seconds) {
  const double work = greater(workload.blank.operations, workload.blank.bytes);
  if (!workload.part || work < 1e8) return std::nullopt;
  // Many of the scheduler's turns, so that a busy machine slows it as it would the whole.
  const double enough = std::clamp(seconds / 12, 0.04, 0.3);
  double previous = 0;
  for (double share = 1e7 / work;;) {
    lab.budget().poll();
    Workload part = workload.part(share, workload.variants[variant]);
    if (part.share >= 0.5) return std::nullopt;
    Stage stage(lab, part);
    const Trial probe = stage.trial(part.variants[variant], scopes_of(part.variants[variant])[0]);
    probe.poison();  // so the output's pages exist
    const double taken = probe.run().seconds;
    const double whole = taken / part.share;
    if (whole <= seconds && taken >= enough / 2) return std::nullopt;
    // What a part pays only once, or the cores that it leaves idle, make a small one look slow. So
    // it grows until that has stopped.
    if (taken >= enough && previous > 0 && whole > 0.7 * previous) return part;
    previous = whole;
    share = greater(share, part.share) * std::clamp(1.3 * enough / taken, 1.8, 8.0);
  }
}

class Comparison {
 public:
  Comparison(Lab& lab, const Workload& workload, double seconds, Detail detail)
      : lab_(lab), workload_(workload), seconds_(seconds), detail_(detail), stage_(lab, workload) {}

  std::vector<Record> run() {
    const Stopwatch clock;
    const double start_up = lab_.start_up(workload_.uses_blas);
    for (size_t i = 0; i < workload_.variants.size(); ++i) add_variant(i);
    const bool uses_gpu =
        lab_.gpu() && std::ranges::any_of(workload_.variants, &Variant::is_on_gpu);
    if (detail_ != Detail::contenders && uses_gpu) add_allocation();
    const double left = seconds_ - clock.seconds();
    const double guests_share = static_cast<double>(trials_[1].size()) /
                                static_cast<double>(trials_[0].size() + trials_[1].size());
    const std::array<std::vector<Record>, 2> measured{
        records_of(lab_, trials_[0], left * (1 - guests_share)),
        records_of(lab_, trials_[1], left * guests_share)};
    const auto median = [&](int trial) {
      return trial < 0 ? 0 : measured[0][trial].seconds.median;
    };
    std::vector<Record> records;
    for (const Row& row : rows_) {
      Record& record = records.emplace_back(
          row.untimed ? *row.untimed : measured[row.variant->is_guest ? 1 : 0][row.trial]);
      if (!is_on_gpu(record.scope)) continue;
      if (!row.untimed)
        record.phases = {0, median(allocation_), median(row.upload), median(row.compute),
                         median(row.download)};
      record.phases.start_up = start_up;
    }
    // A reference has been checked by whatever agrees with it.
    bool has_agreement = false;
    for (size_t i = 0; i < rows_.size(); ++i)
      has_agreement |= records[i].verified && !rows_[i].variant->is_reference;
    for (size_t i = 0; i < rows_.size(); ++i) {
      if (rows_[i].variant->is_reference)
        records[i].verified = has_agreement && records[i].has_time();
    }
    return records;
  }

  const Variant& variant_of(size_t row) const { return *rows_[row].variant; }

 private:
  /// A record to be, with the numbers of the trials that it draws on.
  struct Row {
    const Variant* variant;
    std::optional<Record> untimed;
    int trial = -1;
    int compute = -1;
    int upload = -1;
    int download = -1;
  };

  int add(Trial trial, bool is_guest = false) {
    std::vector<Trial>& trials = trials_[is_guest ? 1 : 0];
    trials.push_back(std::move(trial));
    return static_cast<int>(trials.size()) - 1;
  }

  int add_copy(Scope scope, bool is_upload, bool is_staged) {
    return add({.run = by_stopwatch([=, this] { stage_.move(scope, is_upload, is_staged); }),
                .prepare = [=, this](bool) { stage_.empty_caches(scope); }});
  }

  void add_allocation() {
    allocation_ = add({.run = by_stopwatch([this] {
                         std::vector<Array> arrays;
                         arrays.reserve(workload_.operands.size());
                         for (const Operand& operand : workload_.operands)
                           arrays.emplace_back(operand.values.shape, operand.values.dtype,
                                               lab_.gpu().value());
                       })});
  }

  void add_variant(size_t index) {
    const Variant& variant = workload_.variants[index];
    if (detail_ == Detail::contenders && !variant.is_contender) return;
    if (variant.is_on_gpu() && !lab_.gpu()) {
      if (!lab_.predicted_gpu() || !variant.predict) return;
      for (const Scope scope : scopes_of(variant))
        rows_.push_back({&variant, predicted_record(lab_, workload_, variant, scope)});
      return;
    }
    // Finding a part and timing it takes about this long too.
    const double allowed = greater(0.25, seconds_ * (variant.is_contender ? 0.4 : 0.1));
    if (auto part = detail_ == Detail::contenders ? std::nullopt
                                                  : part_in_time(lab_, workload_, index, allowed)) {
      const Workload& kept = parts_.emplace_back(std::move(*part));
      Trial trial =
          part_stages_.emplace_back(lab_, kept).trial(kept.variants[index], scopes_of(variant)[0]);
      trial.record.shape = workload_.blank.shape;
      trial.record.bytes = workload_.blank.bytes;
      trial.record.operations = workload_.blank.operations;
      trial.has_warm_runs = false;
      const int number = add(std::move(trial), variant.is_guest);
      rows_.push_back({&variant, std::nullopt, number, variant.is_on_gpu() ? number : -1});
      return;
    }
    int compute = -1;
    for (const Scope scope : scopes_of(variant)) {
      if (detail_ == Detail::in_place && is_trip(scope)) continue;
      if (scope == Scope::pinned && !stage_.can_pin()) {
        rows_.push_back({&variant, stage_.unpinned(variant.name)});
        continue;
      }
      Row row{&variant, std::nullopt, add(stage_.trial(variant, scope), variant.is_guest)};
      if (compute < 0 && is_on_gpu(scope)) compute = row.trial;
      row.compute = compute;
      if (is_trip(scope) && detail_ != Detail::contenders) {
        row.upload = add_copy(scope, true, variant.kind == Kind::gpu_trip);
        row.download = add_copy(scope, false, variant.kind == Kind::gpu_trip);
      }
      rows_.push_back(row);
    }
  }

  Lab& lab_;
  const Workload& workload_;
  double seconds_;
  Detail detail_;
  Stage stage_;
  std::list<Workload> parts_;
  std::list<Stage> part_stages_;
  std::array<std::vector<Trial>, 2> trials_;  ///< ours, then the guests'
  std::vector<Row> rows_;
  int allocation_ = -1;
};

const char* name_of_unit(Rate unit) {
  if (unit == &Rates::int8) return "int8";
  if (unit == &Rates::float32) return "float32";
  if (unit == &Rates::float64) return "float64";
  return unit == &Rates::direct32 ? "int32" : "int64";
}

}  // namespace

std::vector<Record> records_of(Lab& lab, std::vector<Trial>& trials, double seconds,
                               bool drops_losers) {
  run_trials(trials, {seconds, drops_losers, [&] { lab.budget().poll(); }, lab.is_busy()});
  std::vector<Record> records;
  records.reserve(trials.size());
  for (const Trial& trial : trials) records.push_back(trial.record);
  return records;
}

void rate_against_ceiling(Lab& lab, const Workload& workload, const Variant& variant,
                          Record& record) {
  if (!record.has_time() || record.scope == Scope::launch) return;
  const bool on_gpu = is_on_gpu(record.scope);
  const auto limit = [&](const char* name, double work, double ceiling) {
    if (ceiling == 0 || work / ceiling / record.seconds.median <= record.ceiling_share) return;
    record.ceiling = name;
    record.ceiling_share = work / ceiling / record.seconds.median;
  };
  // What is written may still be in the cache when the time is taken.
  const int64_t cache =
      on_gpu ? (lab.gpu() ? lab.instruments().cache_bytes() : 0) : cpu::cache_bytes();
  const double bytes = record.bytes - static_cast<double>(lesser(workload.bytes_written(), cache));
  const double products = variant.unit == nullptr ? 0 : record.operations / 2 * variant.repeats;
  // A ceiling takes time to measure, so one that is far from being the limit is left out.
  if (products == 0 || 4 * bytes / lab.estimated_ceiling(on_gpu, &Rates::memory) >
                           products / lab.estimated_ceiling(on_gpu, variant.unit))
    limit("memory", greater(bytes, record.bytes / 8), lab.ceiling(on_gpu, &Rates::memory));
  if (products > 0) limit(name_of_unit(variant.unit), products, lab.ceiling(on_gpu, variant.unit));
  if (is_trip(record.scope))
    limit("link", static_cast<double>(greater(workload.bytes_read(), workload.bytes_written())),
          lab.link_ceiling());
  // A little above is the ceiling's own error. Far above, the job does less than was counted.
  if (record.ceiling_share > 1.15) {
    record.ceiling.clear();
    record.ceiling_share = 0;
  }
  record.ceiling_share = lesser(record.ceiling_share, 1.0);
}

std::vector<Record> compare_variants(Lab& lab, const Workload& workload, double seconds,
                                     Detail detail) {
  Comparison comparison(lab, workload, seconds, detail);
  std::vector<Record> records = comparison.run();
  for (size_t i = 0; i < records.size() && detail >= Detail::ceilings; ++i) {
    rate_against_ceiling(lab, workload, comparison.variant_of(i), records[i]);
  }
  return records;
}

}  // namespace breakeven::measure
