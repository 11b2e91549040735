// What the engine asks of a device.
#pragma once

#include <breakeven/options.hpp>

#include "backend/architecture.hpp"
#include "backend/array_jobs.hpp"
#include "core/host_memory.hpp"

namespace breakeven {

/// Calls may return before their work is done, but run in order.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual Location location() const = 0;

  /// Scratch memory, which must be dropped before the back end. Throws MemoryError.
  virtual Buffer allocate(int64_t bytes) = 0;

  /// Copies and casts within this device's memory.
  virtual void copy(const ConstView& from, const View& to) = 0;

  /// These two return the name of the kernel.
  virtual const char* add(const AddJob& job) = 0;
  virtual const char* sum(const SumJob& job) = 0;
  virtual void mix(const MixJob& job) = 0;

  virtual std::array<Range, 2> scan_integers(const ConstMatrix& a, const ConstMatrix& b) = 0;

  /// Also writes a norm for each line of a, then of b.
  virtual std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                                  double* norms) = 0;

  virtual void split(const SplitJob& job) = 0;
  virtual void sum_offsets(const OffsetJob& job) = 0;

  /// Casts integers to doubles, and verifies them as a split does.
  virtual void cast_verified(const ConstMatrix& from, const Matrix& to, Limits expected) = 0;

  /// Waits, then tells whether either has met a value that it did not expect since the last call.
  virtual bool was_surprised() = 0;

  /// The kernel is a row of this back end's own table.
  virtual void multiply(const ProductKernel& kernel, const MultiplyJob& job) {
    kernel.run(*this, job);
  }
  virtual void join(const JoinJob& job) = 0;

  /// Copies the upper triangle onto the lower, in square float matrices `stride` elements apart.
  virtual void mirror(const Matrix& first, int64_t count, int64_t stride) = 0;

  /// Delivers a dense matrix of doubles that hold whole numbers.
  virtual void join_doubles(const double* values, const Epilogue& epilogue) = 0;

  virtual void wait() = 0;

  /// Waits, then returns the lowest number of an entry that overflowed since the last call, or
  /// no_overflow.
  virtual int64_t finish() = 0;
};

/// A copy between the host and the GPU, in either direction. The GPU's side is dense, with its
/// axes in any order.
struct Transfer {
  ConstView from;
  View to;
};

/// Holds one GPU for one call: other threads wait for it.
class GpuBackend : public Backend {
 public:
  /// Runs all the copies at once and returns when they are done. They overlap queued work and are
  /// not ordered after it.
  virtual void transfer(std::span<const Transfer> transfers) = 0;
  virtual bool is_pinned(const ConstView& view) const = 0;

  /// From BREAKEVEN_GPU_MEMORY, or else the GPU's whole memory.
  virtual int64_t memory_cap() const = 0;
  /// What allocate can still give, within that.
  virtual int64_t available_memory() = 0;
};

/// Adds a kernel that ran to the options' explanation, if they have one.
inline void note_kernel(const Options& options, const char* name) {
  if (options.explanation == nullptr) return;
  std::vector<std::string>& kernels = options.explanation->kernels;
  if (std::ranges::count(kernels, name) == 0) kernels.emplace_back(name);
}

}  // namespace breakeven
