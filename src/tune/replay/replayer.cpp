#include "tune/replay/replayer.hpp"

#include <fmt/format.h>

#include "core/units.hpp"
#include "measure/reference.hpp"
#include "measure/trials.hpp"
#include "observe/symbols.hpp"

namespace breakeven::tuning {
namespace {

using Role = Segment::Role;

constexpr int repeats = 3;
constexpr size_t most_probes = 48;

/// Its last place. A longer float's sums are rounded at every step, and a short one's mostly once.
double rounding_of(const ElementFormat& format, int64_t terms) {
  if (!format.is_float()) return 0;
  if (format.bytes == 2) return std::ldexp(2, -format.fraction_bits());
  return measure::rounding_allowance(format.bytes == 8 ? DType::float64 : DType::float32, terms);
}

/// More than another order of summing explains.
bool is_racy(const Segment& segment) {
  return segment.noise > (segment.format.bytes == 2 ? 0.1 : 1e-3);
}

/// The geometric mean, which a few huge values do not sway.
double scale_of(const Tally& tally) {
  return tally.normal == 0 ? 0
                           : std::exp2(0.5 + static_cast<double>(tally.exponents) /
                                                 static_cast<double>(tally.normal));
}

TallyJob against_poison(const Segment& segment) {
  TallyJob job = segment.job();
  job.start = nullptr;
  return job;
}

std::string entries(int64_t count, const Segment& segment) {
  return fmt::format("{} {} of {}", format_count(count), count == 1 ? "entry" : "entries",
                     segment.name);
}

std::string difference_in(const Segment& segment, int64_t count, double error) {
  return fmt::format("the result differs: in {}{}", entries(count, segment),
                     std::isinf(error)
                         ? ""
                         : fmt::format(", by up to {:.2g} of their size, where {:.2g} is allowed",
                                       error, segment.tolerance));
}

std::string fault_in(const Segment& segment, const Tally& tally) {
  if (tally.stray_error > segment.tolerance || (tally.stray > 0 && segment.written == 0))
    return "it writes where the program's launch does not: " + entries(tally.stray, segment);
  if (tally.unwritten_error > segment.tolerance ||
      (tally.unwritten > 0 && segment.role == Role::output && segment.noise == 0))
    return "it leaves results unwritten: " + entries(tally.unwritten, segment);
  return tally.written_error > segment.tolerance
             ? difference_in(segment, tally.differing, tally.written_error)
             : "";
}

}  // namespace

Json Replayer::answer(const Json& request) {
  const std::string task = request["replay"];
  if (task == "load") return load(request);
  if (task == "settle") return settle();
  if (task == "attempt") {
    Json record = attempt(request["geometry"]);
    record["error"] = lesser(error_, 1.0);
    return record;
  }
  if (task == "race") return race(request["geometries"], request["seconds"]);
  if (task == "compare") return compare();
  if (task == "probe") probe(image_->segments.at(request["segment"]));
  if (task == "keep") {
    kept_ = std::exchange(image_, std::nullopt);
    kept_->pages.clear();
  }
  return {};
}

cuda::KernelTime Replayer::run(const cuda::Geometry& geometry) {
  watch_(timeout_ > 0 ? timeout_ : 1 + 50 * seconds_);
  const cuda::KernelTime time = device_.run(geometry, arguments_.data(), true);
  watch_(0);
  return time;
}

std::vector<Tally> Replayer::tally_and_restore() {
  std::vector<Tally> tallies;
  for (const Segment& segment : image_->segments) {
    if (tallies.emplace_back(device_.tally(segment.job())).changed > 0)
      device_.copy(segment.start, segment.live, segment.bytes);
  }
  return tallies;
}

void Replayer::restore_outputs() {
  for (const Segment& segment : image_->segments) {
    if (segment.written > 0) device_.copy(segment.start, segment.live, segment.bytes);
  }
}

/// Integers, read as floats, are nearly all tiny, and half the words of doubles are anything.
void Replayer::guess_format(Segment& segment) {
  const bool is_changed = device_.tally(segment.job()).written > 0;
  for (const ElementFormat format : {ElementFormat{4, 8}, {8, 11}}) {
    if ((reinterpret_cast<uintptr_t>(segment.live) | segment.bytes) % format.bytes != 0) continue;
    Segment tried = segment;
    tried.format = format;
    const Tally tally = device_.tally(is_changed ? tried.job() : against_poison(tried));
    if (10 * tally.moderate <= 9 * tally.nonzero) continue;
    segment.format = format;
    return;
  }
}

/// Also finds what is written, and how much the repeats differ.
void Replayer::take_answer() {
  std::vector<Segment>& segments = image_->segments;
  device_.spoil_shared_memory();
  seconds_ = run(original_).seconds;
  int64_t bytes = 0;
  for (Segment& segment : segments) {
    device_.copy(segment.live, segment.answer, segment.bytes);
    if (segment.is_type_guessed && !segment.format.is_float()) guess_format(segment);
    const Tally tally = device_.tally(segment.job());
    segment.written = tally.written;
    segment.scale = scale_of(tally.written > 0 || !segment.format.is_float()
                                 ? tally
                                 : device_.tally(against_poison(segment)));
    bytes += segment.role == Role::unused ? 0 : segment.bytes;
  }
  restore_outputs();
  for (int repeat = 0; repeat < (seconds_ < 0.2 ? repeats : 1); ++repeat) {
    seconds_ = lesser(seconds_, run(original_).seconds);
    for (size_t i = 0; const Tally& tally : tally_and_restore()) {
      segments[i].noise = greater(segments[i].noise, tally.error());
      ++i;
    }
  }
  for (Segment& segment : segments) {
    const int64_t terms = std::clamp<int64_t>(
        bytes / segment.format.bytes / greater<int64_t>(1, segment.written), 1, 1 << 20);
    if (segment.format.is_float())
      segment.tolerance = greater(tolerance_ > 0 ? tolerance_ : rounding_of(segment.format, terms),
                                  8 * segment.noise);
  }
}

bool Replayer::races() const { return std::ranges::any_of(image_->segments, is_racy); }

void Replayer::require_programs_result() {
  const std::vector<observing::Region>& regions = recording_.regions;
  // A sum by atomics can repeat here, and yet have come out otherwise in the program.
  constexpr int64_t few_sums = 64;
  std::vector<char> is_written(regions.size());
  for (const Segment& segment : image_->segments) {
    if (segment.noise > 0) return;
    if (segment.region < 0 || segment.written == 0) continue;
    if (segment.format.is_float() && segment.written <= few_sums && original_.grid[0] > few_sums)
      return;
    is_written[segment.region] = 1;
  }
  run(original_);
  std::vector<uint8_t> part;
  for (size_t i = 0; i < regions.size(); ++i) {
    uint64_t digest = is_written[i] != 0 ? 0 : regions[i].before;
    for (int64_t first = 0; is_written[i] != 0 && first < regions[i].bytes;
         first += std::ssize(part)) {
      part.resize(lesser(8 * mebibyte, regions[i].bytes - first));
      device_.copy(image_->regions[i] + first, part.data(), std::ssize(part));
      digest += observing::digest_of(part, first);
    }
    if (digest == regions[i].after) continue;
    throw ValueError(
        "it does not give the result that it gave in the program. It may read outside its arrays, "
        "read unset shared memory or the clock, race, or share its memory with other streams");
  }
  restore_outputs();
}

Baseline Replayer::load(const Json& request) {
  image_.reset();
  if (!request.value("keeps", false)) kept_.reset();
  recording_ = request["recording"];
  tolerance_ = request["tolerance"];
  timeout_ = request["timeout"];
  seconds_ = greater(0.2, request["seconds"].get<double>());
  original_ = {recording_.grid, recording_.block, recording_.shared_bytes};
  arguments_.clear();
  for (std::vector<uint8_t>& argument : recording_.arguments) arguments_.push_back(argument.data());
  device_.load(recording_.cubin, recording_.entry);
  if (const std::string problem = device_.facts(original_).problem; !problem.empty())
    throw ValueError(problem);
  image_.emplace(device_, recording_);
  take_answer();
  require_programs_result();

  Baseline baseline{seconds_};
  const std::vector<Segment>& segments = image_->segments;
  for (int i = 0; i < std::ssize(segments) && !races(); ++i) {
    if (segments[i].region < 0 || !recording_.regions[segments[i].region].holds_pointers)
      baseline.probes.push_back(i);
  }
  std::ranges::stable_sort(baseline.probes, std::greater(), [&](int i) {
    return std::tuple(segments[i].region >= 0, segments[i].written > 0, segments[i].argument >= 0,
                      segments[i].bytes);
  });
  baseline.probes.resize(lesser(baseline.probes.size(), most_probes));
  return baseline;
}

void Replayer::probe(Segment& segment) {
  const bool is_outside = segment.region < 0;
  if (is_outside) {
    // Large as any type, so that a launch which reads there shows it.
    device_.copy(std::vector<char>(segment.bytes, 0x47).data(), segment.live, segment.bytes);
    device_.copy(segment.live, segment.start, segment.bytes);
  } else {
    device_.poison(segment.job(), Poisoning::found);
  }
  run(original_);
  bool is_read = false;
  for (const Segment& other : image_->segments) {
    if (&other == &segment) continue;
    const Tally tally = device_.tally(other.job());
    is_read |= other.region >= 0 && tally.error() > other.tolerance;
    if (tally.changed > 0) device_.copy(other.start, other.live, other.bytes);
  }
  if (is_outside) {
    segment.role = is_read ? Role::read : Role::unused;
    device_.copy(segment.start, segment.answer, segment.bytes);
    return device_.copy(segment.start, segment.live, segment.bytes);
  }
  const Tally own = device_.tally(against_poison(segment));
  // What the launch had changed, and now leaves alone, it must have looked at.
  is_read |= own.written_error > segment.tolerance ||
             (own.changed < segment.written && segment.noise == 0);
  segment.role = is_read ? Role::read : (own.changed > 0 ? Role::output : Role::unused);
  if (segment.role == Role::output) device_.poison(segment.job(), Poisoning::start);
  device_.copy(segment.start, segment.live, segment.bytes);
}

Baseline Replayer::settle() {
  take_answer();
  Baseline baseline{.seconds = seconds_, .is_uniform = true};
  int64_t telling = 0;
  for (const Segment& segment : image_->segments) {
    if (segment.role == Role::read && segment.region >= 0)
      baseline.inputs.push_back(segment.region);
    if (is_racy(segment)) {
      baseline.doubt = fmt::format(
          "The program's own launch gives another result in {} each time: it races, or the order "
          "of its output is not fixed.",
          segment.name);
    }
    if (segment.role == Role::read && segment.region < 0 && baseline.overrun.empty())
      baseline.overrun =
          "The program's own launch overruns: its result depends on " + segment.name + ".";
    if (segment.written == 0) continue;
    if (segment.region < 0) {
      baseline.overrun = fmt::format("The program's own launch overruns: it writes {}.",
                                     entries(segment.written, segment));
      continue;
    }
    const Tally tally = device_.tally(segment.job());
    telling += segment.format.is_float() ? tally.normal : tally.nonzero;
    baseline.written = greater(baseline.written, segment.written);
    baseline.is_uniform &= tally.any_bits == tally.all_bits;
    if (segment.is_type_guessed && segment.format.is_float())
      baseline.guesses.emplace_back(segment.name, fmt::format("holds {}, by the look of its values",
                                                              name_of(segment.format)));
  }
  baseline.is_uniform &= baseline.written > 1;
  if (telling == 0 && baseline.doubt.empty()) {
    baseline.doubt =
        baseline.written == 0
            ? "The recorded launch changes nothing, which is too trivial to check."
            : "The recorded launch writes only zeros or NaN, which is too trivial to check.";
  }
  return baseline;
}

Record Replayer::blank_record(const cuda::Geometry& geometry) {
  const cuda::KernelFacts facts = device_.facts(geometry);
  const std::string name = observing::Signature::of(recording_.entry).name;
  Record record{.op = name,
                .dtype = DType::uint8,
                .variant = name,
                .scope = Scope::kernel,
                .is_refused = !facts.problem.empty(),
                .fault = facts.problem,
                .launch = Launch{geometry.block,
                                 geometry.grid,
                                 0,
                                 {},
                                 facts.registers,
                                 facts.shared_bytes,
                                 facts.occupancy}};
  for (const Segment& segment : image_->segments) {
    const ElementFormat& format = segment.format;
    record.bytes += static_cast<double>((segment.role == Role::read ? segment.bytes : 0) +
                                        segment.written * format.bytes);
    if (segment.written > 0)
      record.dtype = find_dtype(DTypeKind::real, format.is_float() ? format.bytes : 0)
                         .value_or(integer_dtype(format.bytes, false));
  }
  return record;
}

std::string Replayer::fault_of(const cuda::Geometry& geometry) {
  device_.spoil_shared_memory();
  run(geometry);
  std::string fault;
  error_ = 0;
  for (size_t i = 0; const Tally& tally : tally_and_restore()) {
    error_ = greater(error_, tally.stray + tally.unwritten > 0 ? 1 : tally.error());
    if (fault.empty()) fault = fault_in(image_->segments[i], tally);
    ++i;
  }
  return fault;
}

Record Replayer::attempt(const cuda::Geometry& geometry) {
  Record record = blank_record(geometry);
  error_ = 1;
  if (!record.is_refused && !races()) record.fault = fault_of(geometry);
  if (!record.fault.empty()) return record;
  record.verified = !races();
  std::vector<double> samples;
  do {
    samples.push_back(run(geometry).seconds);
    restore_outputs();
  } while (samples.size() < repeats && samples[0] < 2e-3);
  record.seconds = measure::estimate(samples);
  return record;
}

std::vector<Record> Replayer::race(const std::vector<cuda::Geometry>& geometries, double seconds) {
  std::vector<measure::Trial> trials;
  for (const cuda::Geometry& geometry : geometries) {
    measure::Trial& trial = trials.emplace_back(blank_record(geometry));
    trial.run = [this, &geometry] {
      const cuda::KernelTime time = run(geometry);
      restore_outputs();
      return measure::Sample{time.seconds, time.is_throttled};
    };
    if (races()) continue;
    // A race may show in only some runs.
    trial.check = [this, &geometry] {
      std::string fault;
      for (int repeat = 0; repeat < (seconds_ < 0.02 ? repeats : 1) && fault.empty(); ++repeat)
        fault = fault_of(geometry);
      return fault;
    };
  }
  measure::run_trials(trials, {seconds, true});
  std::vector<Record> records;
  records.reserve(trials.size());
  for (const measure::Trial& trial : trials) records.push_back(trial.record);
  return records;
}

std::string Replayer::compare() {
  for (const Segment& known : kept_->segments) {
    if (known.written == 0 || known.region < 0) continue;
    const auto found = std::ranges::find_if(image_->segments, [&](const Segment& own) {
      return own.name == known.name && own.region == known.region && own.bytes == known.bytes;
    });
    if (found == image_->segments.end())
      throw ValueError(fmt::format("{} has another size", known.name));
    TallyJob job = known.job();
    job.found = found->answer;
    const Tally tally = device_.tally(job);
    if (const double error = greater(tally.written_error, tally.unwritten_error);
        error > known.tolerance)
      return difference_in(known, tally.differing - tally.stray, error);
  }
  return "";
}

}  // namespace breakeven::tuning
