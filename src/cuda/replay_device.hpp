// A GPU as a replay needs it. It needs no CUDA header.
#pragma once

#include "cuda/instruments.hpp"
#include "numeric/tally.hpp"

namespace breakeven::cuda {

/// The first, and the one past the last.
using Addresses = std::pair<uint64_t, uint64_t>;

/// Every call is complete when it returns, and throws DeviceError or MemoryError.
class ReplayDevice {
 public:
  /// What memory is mapped in.
  static constexpr int64_t page = 2 * mebibyte;

  ReplayDevice() = default;
  ReplayDevice(const ReplayDevice&) = delete;
  ReplayDevice& operator=(const ReplayDevice&) = delete;
  virtual ~ReplayDevice() = default;

  /// Whole pages of zeros at these very addresses, which must be among the device's own.
  virtual Buffer map(const Addresses& pages) = 0;
  virtual Buffer allocate(int64_t bytes) = 0;
  virtual void copy(const void* from, void* to, int64_t bytes) = 0;

  /// The four below are about this kernel.
  virtual void load(const std::string& cubin_path, const std::string& entry) = 0;
  virtual void* variable(const std::string& name) = 0;
  virtual KernelFacts facts(const Geometry& geometry) = 0;
  virtual KernelTime run(const Geometry& geometry, void** arguments, bool is_cold) = 0;
  /// So that no launch finds the right values where an earlier one left them.
  virtual void spoil_shared_memory() = 0;

  virtual Tally tally(const TallyJob& job) = 0;
  virtual void poison(const TallyJob& job, Poisoning what) = 0;
};

/// It reserves the addresses, as far as they are free.
std::unique_ptr<ReplayDevice> open_replay_device(int index, Instruments& instruments,
                                                 const std::vector<Addresses>& wanted);

}  // namespace breakeven::cuda
