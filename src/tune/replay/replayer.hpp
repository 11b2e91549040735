// The worker's side of a replay: launches a recorded kernel, and judges what it does.
#pragma once

#include "tune/replay/memory_image.hpp"
#include "tune/worker/messages.hpp"

namespace breakeven::cuda {
BE_AS_JSON(Geometry, grid, block, shared_bytes)
}

namespace breakeven::tuning {

/// What the program's own launch is seen to do.
struct Baseline {
  double seconds = 0;
  std::vector<int> probes;  ///< the segments that might be outputs, the likeliest first
  int64_t written = 0;      ///< elements, in the segment that has most
  bool is_uniform = false;  ///< each output holds one value throughout
  std::string doubt;        ///< why no other launch can be checked against it, as a sentence
  std::string overrun;      ///< a sentence too
  std::vector<int> inputs;  ///< regions
  std::vector<std::pair<std::string, std::string>> guesses;
};
BE_AS_JSON(Baseline, seconds, probes, written, is_uniform, doubt, overrun, inputs, guesses)

class Replayer {
 public:
  /// watch(seconds) comes before each launch, with the most that it may take, and watch(0) after.
  Replayer(cuda::ReplayDevice& device, std::function<void(double)> watch)
      : device_(device), watch_(std::move(watch)) {}

  /// The request's "replay" names one of the functions below. A ValueError completes "because ...".
  Json answer(const Json& request);

 private:
  /// Runs the program's launch, which must give what it gave in the program.
  Baseline load(const Json& request);
  /// If nothing depends on what a segment held, poisons what the launch writes there.
  void probe(Segment& segment);
  Baseline settle();
  Record attempt(const cuda::Geometry& geometry);
  std::vector<Record> race(const std::vector<cuda::Geometry>& geometries, double seconds);
  /// How this recording's result differs from the kept one's, or "".
  std::string compare();

  cuda::KernelTime run(const cuda::Geometry& geometry);
  void take_answer();
  void guess_format(Segment& segment);
  void require_programs_result();
  std::vector<Tally> tally_and_restore();
  void restore_outputs();
  Record blank_record(const cuda::Geometry& geometry);
  std::string fault_of(const cuda::Geometry& geometry);
  bool races() const;

  cuda::ReplayDevice& device_;
  std::function<void(double)> watch_;
  observing::Recording recording_;
  cuda::Geometry original_;
  std::vector<void*> arguments_;
  std::optional<MemoryImage> image_;
  std::optional<MemoryImage> kept_;  ///< without its pages
  double tolerance_ = 0;
  double timeout_ = 0;
  double seconds_ = 0;
  double error_ = 0;  ///< the largest relative one of the last attempt
};

}  // namespace breakeven::tuning
