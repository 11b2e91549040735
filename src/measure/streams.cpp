#include "measure/streams.hpp"

#include <fmt/ranges.h>

#include "core/shape.hpp"
#include "core/units.hpp"
#include "measure/comparison.hpp"
#include "measure/reference.hpp"
#include "measure/textbook.hpp"
#include "measure/verdicts.hpp"

namespace breakeven::measure {
namespace {

using cuda::Wait;

constexpr std::array wait_names = {"auto", "spin", "yield", "block"};
constexpr const char* own_parts = "own parts";
constexpr const char* whole_inputs = "whole inputs";

struct Setting {
  int streams;
  Scope memory;
  Wait wait;
  bool uploads_everything = false;
};

class StreamedAdd {
 public:
  StreamedAdd(Lab& lab, const Problem& problem, Stage& stage)
      : instruments_(lab.instruments()),
        kernel_(lab, problem, TextbookLaunch{1024}),
        stage_(stage) {}

  /// Calls after(stream, phase) around each step, with no phase before a stream's first.
  void queue(const Setting& setting, const auto& after) const {
    const Arrays host = stage_.arrays(setting.memory);
    const Arrays gpu = stage_.arrays(Scope::resident);
    const int64_t count = element_count(host[0].shape);
    const int64_t each = round_up(ceil_div(count, setting.streams), 64);
    for (int stream = 0; stream < setting.streams && stream * each < count; ++stream) {
      const auto part = [&](const View& array, bool is_whole = false) {
        const View flat{array.data, array.dtype, {count}, {1}, array.location};
        return is_whole ? flat : slice(flat, 0, stream * each, each);
      };
      const auto copy = [&](const View& from, const View& to) {
        instruments_.copy(from.data, to.data, byte_count(to), stream);
      };
      after(stream, nullptr);
      for (const int i : {0, 1})
        copy(part(host[i], setting.uploads_everything), part(gpu[i], setting.uploads_everything));
      after(stream, "upload");
      kernel_.launch(std::array{part(gpu[0]), part(gpu[1]), part(gpu[2])}, stream);
      after(stream, "compute");
      copy(part(gpu[2]), part(host[2]));
      after(stream, "download");
    }
  }

  Trial trial(const Setting& setting) const {
    stage_.arrays(setting.memory);
    Trial trial = stage_.trial(setting.uploads_everything ? whole_inputs : own_parts,
                               setting.memory, by_stopwatch([=, this] {
                                 queue(setting, [](int, const char*) {});
                                 instruments_.wait(setting.wait);
                               }));
    // Inputs left on the GPU by another trial would hide a part that was never uploaded.
    trial.poison = [this, outputs = trial.poison] {
      outputs();
      for (const View& array : stage_.arrays(Scope::resident)) poison(array);
    };
    trial.has_warm_runs = false;
    trial.record.streams = setting.streams;
    trial.record.wait = wait_names[static_cast<int>(setting.wait)];
    return trial;
  }

  std::vector<Span> timeline(const Setting& setting) const {
    std::vector<Span> spans;
    std::vector<int> ends;
    queue(setting, [&](int stream, const char* phase) {
      const int mark = instruments_.mark(stream);
      if (phase == nullptr) return;
      spans.push_back({setting.streams, stream, phase});
      ends.push_back(mark);
    });
    const std::vector<double> seconds = instruments_.take_marks();
    for (size_t i = 0; i < spans.size(); ++i) {
      spans[i].start = seconds[ends[i] - 1];
      spans[i].end = seconds[ends[i]];
    }
    return spans;
  }

 private:
  cuda::Instruments& instruments_;
  TextbookKernel kernel_;
  Stage& stage_;
};

/// How long at least one stream is in this phase.
double busy_seconds(std::vector<Span> spans, std::string_view phase) {
  std::ranges::sort(spans, {}, &Span::start);
  double busy = 0;
  double reached = 0;
  for (const Span& span : spans) {
    if (span.phase != phase || span.end <= reached) continue;
    busy += span.end - greater(span.start, reached);
    reached = span.end;
  }
  return busy;
}

std::vector<Setting> settings_for(const StreamChoices& choices) {
  const auto [fewest, most] = std::ranges::minmax(choices.counts);
  std::vector<Setting> settings;
  for (const Scope memory : {Scope::pinned, Scope::ordinary}) {
    for (const int count : choices.counts) {
      settings.push_back({count, memory, choices.wait.value_or(Wait::automatic)});
      if (choices.wait || memory != Scope::pinned || (count != fewest && count != most)) continue;
      for (const Wait wait : {Wait::spin, Wait::yield, Wait::block})
        settings.push_back({count, memory, wait});
    }
  }
  if (choices.shows_mistake) settings.push_back({most, Scope::pinned, Wait::automatic, true});
  return settings;
}

std::string verdict_of(const std::vector<Record>& records) {
  const auto best = [&](Scope scope, const auto& accepts) {
    return fastest(records, [&](const Record& record) {
      return record.scope == scope && record.variant == own_parts && accepts(record);
    });
  };
  const auto any = [](const Record&) { return true; };
  const Record* pinned = best(Scope::pinned, any);
  const Record* single =
      best(Scope::pinned, [](const Record& record) { return record.streams == 1; });
  const Record* ordinary = best(Scope::ordinary, any);
  if (ordinary == nullptr) return "";
  const auto time = [](const Record* record) { return format_seconds(record->seconds.median); };
  std::string text = "No memory could be pinned";
  if (single != nullptr && single == pinned) {
    text = fmt::format("Streams do not pay at this size: one takes {} from pinned memory",
                       time(single));
  } else if (single != nullptr) {
    text = fmt::format("{} from pinned memory: {} take {}, against {} for one",
                       beats(*pinned, *single) ? "Streams pay" : "Streams are too close to call",
                       pinned->streams, time(pinned), time(single));
  } else if (pinned != nullptr) {
    text = fmt::format("From pinned memory the best is {}, at {}",
                       count_of(pinned->streams, "stream"), time(pinned));
  }
  text += fmt::format("; from ordinary memory the best takes {}", time(ordinary));
  if (const Record* cpu =
          fastest(records, [](const Record& record) { return !is_on_gpu(record.scope); })) {
    text += fmt::format(", and {} takes {}", name_as_baseline(*cpu), time(cpu));
  }
  return text + ".";
}

}  // namespace

Wait parse_wait(std::string_view name) {
  const auto* found = std::ranges::find(wait_names, name);
  if (found == wait_names.end())
    throw ValueError(fmt::format("wait '{}' is not one of {}", name, fmt::join(wait_names, ", ")));
  return static_cast<Wait>(found - wait_names.begin());
}

void compare_streams(Lab& lab, const Problem& problem, const StreamChoices& choices, double seconds,
                     Section& section) {
  const Stopwatch clock;
  const Workload workload = workload_of(lab, problem);
  Stage stage(lab, workload);
  const StreamedAdd streamed(lab, problem, stage);
  std::vector<Setting> settings = settings_for(choices);
  if (!stage.can_pin()) {
    std::erase_if(settings, [](const Setting& setting) { return setting.memory == Scope::pinned; });
    section.notes.push_back(
        fmt::format("Pinned memory is left out: {}.", stage.unpinned("").fault));
  }
  std::vector<Trial> trials;
  trials.reserve(settings.size());
  for (const Setting& setting : settings) trials.push_back(streamed.trial(setting));
  for (const Variant& variant : workload.variants) {
    if (variant.kind == Variant::Kind::gpu_trip) {
      if (stage.can_pin()) trials.push_back(stage.trial(variant, Scope::pinned));
      trials.push_back(stage.trial(variant, Scope::ordinary));
    } else if (variant.is_contender || variant.is_guest) {
      trials.push_back(stage.trial(
          variant, variant.kind == Variant::Kind::one_core ? Scope::one_core : Scope::all_cores));
    }
  }
  std::vector<Record> records = records_of(lab, trials, seconds - clock.seconds());

  const auto [fewest, most] = std::ranges::minmax(choices.counts);
  for (size_t i = 0; i < records.size(); ++i) {
    rate_against_ceiling(lab, workload, {}, records[i]);
    if (i >= settings.size()) continue;
    const Setting& setting = settings[i];
    streamed.timeline(setting);  // makes the events, which the next one then does not wait for
    const std::vector<Span> spans = streamed.timeline(setting);
    records[i].phases = {0, 0, busy_seconds(spans, "upload"), busy_seconds(spans, "compute"),
                         busy_seconds(spans, "download")};
    const bool is_shown = setting.memory == Scope::pinned && setting.wait == settings[0].wait &&
                          !setting.uploads_everything;
    if (is_shown && (setting.streams == fewest || setting.streams == most)) {
      section.timeline.insert(section.timeline.end(), spans.begin(), spans.end());
    }
  }
  rank(std::span(records).first(settings.size()));
  section.verdict = verdict_of(records);
  section.groups.push_back({Group::Kind::streams, problem.title(), std::move(records)});
}

}  // namespace breakeven::measure
