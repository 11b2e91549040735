// What a measurement yields: plain data. docs/reports.md describes it as JSON.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/devices.hpp>

namespace breakeven {

/// A median, with an interval that holds the true median 95% of the time.
struct Estimate {
  double median = 0;
  double low = 0;
  double high = 0;
  int samples = 0;
  int disturbed = 0;  ///< samples far above the others
  int throttled = 0;  ///< samples taken at a low clock

  static Estimate exactly(double value) { return {value, value, value}; }
  Estimate times(double factor) const {
    return {median * factor, low * factor, high * factor, samples, disturbed, throttled};
  }

  /// Whether so many samples were suspect that the median may be too.
  bool is_doubtful() const { return 4 * (disturbed + throttled) > samples; }
};

/// What a time includes.
enum class Scope : std::uint8_t {
  one_core,
  all_cores,
  launch,    ///< a launch that nobody waits for
  kernel,    ///< by events, without the launch
  resident,  ///< a whole call, on data that is on the GPU
  pinned,    ///< the trip from pinned host memory and back
  ordinary,  ///< the same from ordinary memory
};

constexpr bool is_on_gpu(Scope scope) { return scope > Scope::all_cores; }

/// Seconds. Each is timed alone, so they add up to more than a trip in which they overlap.
struct Phases {
  double start_up = 0;  ///< 0 where something else in the process had paid it
  double allocation = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;
};

enum class Rank : std::uint8_t { slower, tied, best, unverified };

struct Launch {
  std::array<std::int64_t, 3> block{1, 1, 1};
  std::array<std::int64_t, 3> grid{1, 1, 1};
  int per_thread = 0;  ///< elements; 0 where that is the kernel's own affair
  std::vector<std::pair<std::string, std::string>> parameters;
  int registers = 0;
  std::int64_t shared_bytes = 0;
  double occupancy = 0;
  bool is_grid_swept = false;  ///< so the block alone does not name the setting
};

struct Record {
  std::string op;
  DType dtype = DType::float64;
  Dims shape;
  std::int64_t size = 0;  ///< in a sweep
  std::string variant;
  Scope scope = Scope::all_cores;
  bool verified = false;
  bool predicted = false;   ///< from a profile, or from a part of the job
  Estimate seconds;         ///< with a cold cache
  Estimate warm;            ///< has no samples where the job outgrows the cache
  bool is_refused = false;  ///< it could not run, which is not a wrong result
  std::string fault;        ///< the first wrong entries, or why it could not run

  double bytes = 0;       ///< that the job must read and write
  double operations = 0;  ///< of a product, which is rated by them; else 0
  std::string ceiling;    ///< what limits it, such as "memory"
  double ceiling_share = 0;

  Phases phases;
  std::optional<Launch> launch;
  Rank rank = Rank::slower;
  int streams = 0;
  std::string wait;
  double cpu_share = 0;  ///< of one core, that the calling thread used

  bool is_best_case = false;  ///< a prediction that the real thing can only miss

  /// Of a part of a program: how often it happened, and its share of the whole.
  std::int64_t count = 0;
  double share = 0;

  bool has_time() const { return fault.empty() && seconds.median > 0; }
};

/// Records that belong in one table.
struct Group {
  enum class Kind : std::uint8_t { variants, launches, streams, timers, sweep, versions, shares };
  Kind kind = Kind::variants;
  std::string title;
  std::vector<Record> records;
};

struct SpeedUp {
  double ratio = 0;
  std::string includes;
  bool predicted = false;
  bool is_too_close = false;  ///< to 1, for the errors of its two times
};

/// The GPU wins from a size above `low` and at most `high`.
struct BreakEven {
  Scope scope = Scope::resident;
  std::int64_t low = 0;   ///< 0 where it won at every size
  std::int64_t high = 0;  ///< 0 where it never did
  std::string text;
  bool predicted = false;
};

/// One copy or kernel on a stream, in seconds from the start.
struct Span {
  int streams = 0;  ///< 0 in a traced program
  int stream = 0;   ///< -1 for its host side
  std::string phase;
  double start = 0;
  double end = 0;
};

/// A change to a program, and the most that it could save.
struct Saving {
  double seconds = 0;
  std::string change;
};

/// The answer to one question.
struct Section {
  int experiment = 0;
  std::string title;
  std::vector<std::pair<std::string, std::string>> assumptions;  ///< about a user's kernel
  std::string launch_line;
  std::vector<Group> groups;
  std::vector<SpeedUp> speed_ups;
  std::string size_unit;  ///< of the sweep and the break-evens
  std::vector<BreakEven> break_evens;
  std::int64_t repaying_operations = 0;  ///< on data that stays, to repay the copies; 0 for never
  std::vector<Span> timeline;
  std::vector<Saving> savings;
  std::vector<std::string> notes;
  std::string verdict;
  bool expects_faults = false;  ///< it asks which settings are right
  bool has_failed = false;
  bool is_busy = false;  ///< other work shared the machine
};

struct Report {
  Machine machine;
  int gpu = 0;                ///< the one that was used
  std::string no_gpu_reason;  ///< why nothing was measured on a GPU
  std::string predicted_gpu;  ///< the card whose profile stands in for one
  bool is_listing = false;    ///< nothing ran, on any hardware
  std::vector<Section> sections;

  bool has_failed() const { return std::ranges::any_of(sections, &Section::has_failed); }

  /// A line for each section.
  std::string verdict() const;
  /// The winner among settings or versions, or null.
  const Record* best() const;

  std::string text() const;
  std::string json() const;
  std::string csv() const;
  std::string html() const;
  /// In the format of the extension: .json, .csv or .html. Throws ValueError or FileError.
  void save(const std::string& path) const;
};

}  // namespace breakeven
