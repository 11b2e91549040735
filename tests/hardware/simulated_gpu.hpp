// A machine whose two GPUs are host memory, so that what drives a GPU can be tested without one.
// They plan as an H100 with cuBLAS does, and compute with the CPU's kernels.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <random>

#include "ops/hardware.hpp"

namespace breakeven::simulated {

/// Its work waits in queues for as long as CUDA would allow, so a missing wait gives wrong values.
class Gpu {
 public:
  using Work = std::function<void()>;

  /// Stream -1 is the back end's, and the others are the instruments'.
  void queue(int stream, Work work);
  /// Runs none, some or all of what is queued, with the streams out of step.
  void run_some();
  void run_all();
  void wait_for(int stream);

  /// Holds rubbish at first. Scratch is taken and given back in the order of the back end's stream.
  Buffer allocate(int64_t bytes, bool is_scratch);
  /// Throws std::logic_error unless all of the view lies in one allocation.
  void require_own(const ConstView& view);
  bool owns(const void* address);

  int64_t memory_cap() const;
  int64_t available_memory();
  int64_t allocated_bytes();

  /// After so many more calls, or allocations, all fail. A negative count ends that.
  int64_t calls_left = -1;
  int64_t allocations_left = -1;
  /// Throws DeviceError when its time has come.
  void count_call();

  std::recursive_mutex mutex;

 private:
  void run_next(int stream);
  void run(size_t count);

  std::map<int, std::deque<Work>> streams_;
  std::map<const char*, int64_t, std::greater<>> allocations_;
  int64_t scratch_bytes_ = 0;
  std::mt19937 random_{1};
};

std::unique_ptr<GpuBackend> open_backend(Gpu& gpu, int index);
std::unique_ptr<cuda::Instruments> open_instruments(Gpu& gpu);

class Machine : public Hardware {
 public:
  const cuda::Inventory& gpus() override;
  bool is_started() override { return true; }
  std::unique_ptr<Backend> open(Location device, void* stream) override;
  std::unique_ptr<cuda::Instruments> open_instruments(int index) override {
    return simulated::open_instruments(gpu(index));
  }
  Buffer allocate_array(int index, int64_t bytes) override {
    return gpu(index).allocate(bytes, false);
  }
  Buffer allocate_pinned(int64_t bytes) override { return pinned_.allocate(bytes, false); }
  bool is_pinned(const ConstView& view) override { return pinned_.owns(view.data); }
  Rates rates(Location device) override;

  Gpu& gpu(int index = 0) { return gpus_.at(gpus().usable(index).index); }

 private:
  std::array<Gpu, 2> gpus_;
  Gpu pinned_;
};

}  // namespace breakeven::simulated
