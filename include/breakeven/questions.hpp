// Is the GPU worth it, and which setting is best? docs/reports.md says how they measure.
#pragma once

#include <breakeven/call.hpp>
#include <breakeven/report.hpp>
#include <span>

namespace breakeven {

struct Setup {
  Device device;        ///< a GPU that must be used, or the host for none
  std::string profile;  ///< a shipped one's name or a file, from which to predict the GPU's side
  std::optional<double> budget_seconds;
  /// Called often, with the share of the budget that is spent. Throw from it to stop.
  std::function<void(const std::string& doing, double share)> progress;
  /// Told once, as soon as it is known, why `budget_seconds` cannot hold.
  std::function<void(const std::string& sentence)> notice;
};

/// N, WxH, MxKxN, or NAME=N,NAME=N.
struct Size {
  Dims extents;
  std::vector<std::string> names;  ///< one for each extent, or none

  /// Numbers may be 1,000,000, 1e6 or 2^20. An empty text gives no extents. Throws ValueError.
  static Size parse(std::string_view text);
};

/// Another library's way to do an operation on the CPU. It makes `calls` calls with nothing
/// between.
struct Guest {
  std::string name;
  std::function<void(const Call& call, const View& out, int calls)> run;
};

/// One of breakeven's own.
struct Operation {
  /// With no arrays they are random, of `size`. The options' dtype is that of the data.
  Call call;
  Size size;
  std::optional<Guest> guest;
};

/// Is the GPU worth it, and from what size?
Report compare(const Operation& operation, const Setup& setup = {});
/// Which launch settings suit its textbook kernel?
Report tune(const Operation& operation, const Setup& setup = {});

/// A value for a parameter.
struct GivenValue {
  std::string name;  ///< empty for the parameter in the same place
  ConstView values;  ///< with no axes for a number
};

/// A CUDA kernel in a file, whose code is compiled and run with your rights.
/// Most fields hold what follows the flag of that name. docs/kernels.md describes them.
struct KernelFile {
  std::string path;
  std::optional<std::string> text;  ///< the source, where it is in no file
  std::string kernel;
  std::string cpu;
  Size size;
  std::vector<std::string> args;
  std::vector<std::string> expects;
  std::vector<std::string> params;
  std::vector<std::string> wheres;
  std::vector<std::string> blocks;
  std::vector<std::string> grids;
  std::string shared;
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;
  std::optional<double> timeout;
  std::optional<double> tolerance;
  std::vector<GivenValue> given;
  std::vector<GivenValue> expected;
};

Report compare(const KernelFile& request, const Setup& setup = {});
Report tune(const KernelFile& request, const Setup& setup = {});
/// Each kernel, with what would be assumed for it. It runs nothing, and needs no GPU.
Report list_kernels(const KernelFile& request);

/// A CUDA program, which is run with your rights. Its output goes to standard error.
/// docs/programs.md describes the fields, as flags.
struct Command {
  std::vector<std::string> words;  ///< the program and its arguments; with `source`, only those
  std::string source;              ///< a file with a main(), to build first
  std::string kernel;
  std::vector<std::string> params;
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;
  std::optional<double> timeout;
  std::optional<double> tolerance;
};

/// Records a launch of each kernel that matters, and replays it under other blocks and grids.
Report tune(const Command& command, const Setup& setup = {});
/// Where does its time go, and what would save most?
Report trace(const Command& command, const Setup& setup = {});

/// Your own versions of one job. They run in this process.
struct Functions {
  /// Dense in C order, in host memory. It is never changed: the versions get copies.
  struct Operand {
    Array values;
    bool is_read = true;
    bool is_written = false;
  };

  struct Version {
    enum class Runs : std::uint8_t { on_one_core, on_all_cores, on_gpu };

    std::string name;
    Runs runs = Runs::on_one_core;
    /// Gets an array for each operand, on its own device. Work may be left queued on any stream.
    std::function<void(std::span<const View> arrays)> run;
  };

  std::string name;
  std::function<std::vector<Operand>(std::int64_t size)> operands;
  std::int64_t size = 0;
  /// The first that can run is the reference for the others.
  std::vector<Version> versions;
  /// For floats, relative to an entry or the root mean square. 0 allows for rounding alone.
  double tolerance = 0;
  /// Whether `compare` also calls `operands` with other sizes, to find where the GPU starts to win.
  bool sweeps = true;
};

Report compare(const Functions& functions, const Setup& setup = {});
/// Ranks the versions, each with its data in place.
Report tune(const Functions& functions, const Setup& setup = {});

}  // namespace breakeven
