// A job at one size with the ways to do it, whether it is breakeven's own or a user's kernel.
#pragma once

#include <functional>
#include <span>

#include <breakeven/report.hpp>
#include "measure/probes.hpp"

namespace breakeven::measure {

using Arrays = std::span<const View>;

struct Operand {
  View values;  ///< in ordinary memory, dense unless in a part, and never changed; with no data
                ///< unless it is read
  bool is_read = true;
  bool is_written = false;
};

struct Variant {
  enum class Kind : uint8_t {
    one_core,
    all_cores,
    kernel,        ///< only queues work, on stream 0 of the instruments
    gpu_function,  ///< queues work on any stream
    gpu_call,      ///< takes arrays on the GPU, and waits for its result
    gpu_trip,      ///< takes host arrays too, and moves them itself
  };

  std::string name;
  Kind kind = Kind::all_cores;
  /// Takes one array for each operand.
  std::function<void(Arrays)> run;
  /// Seconds with the data in place, for a GPU that is not there.
  std::function<double(const Rates&)> predict = nullptr;
  /// For a product: the unit that multiplies, and how often it does for each multiply-add.
  Rate unit = nullptr;
  int repeats = 1;
  int calls = 1;              ///< of the job, in one run
  bool is_contender = false;  ///< it stands for its device in a sweep
  bool is_reference = false;  ///< the others are checked against it
  bool is_best_case = false;  ///< of `predict`
  bool is_guest = false;      ///< its threads would disturb the others', so it is timed after them

  bool is_on_gpu() const { return kind > Kind::all_cores; }
};

struct Workload {
  Record blank;  ///< what all its records share
  std::vector<Operand> operands;
  std::vector<Variant> variants;
  /// What is wrong with the written ones of these host arrays, or "".
  std::function<std::string(Arrays)> check;
  /// The same job on about this share of the data, with the same variants, cut so that the one
  /// given runs as it does on the whole. It may be empty.
  std::function<Workload(double share, const Variant& variant)> part = nullptr;
  double share = 1;
  bool uses_blas = false;
  std::vector<Array> owned;

  int64_t bytes_read() const;
  int64_t bytes_written() const;
};

}  // namespace breakeven::measure
