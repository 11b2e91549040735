// Decides where an operation runs, and runs it there.
#pragma once

#include <breakeven/options.hpp>
#include <span>

#include "backend/architecture.hpp"

namespace breakeven {

/// An operation whose arguments have been checked.
class Job {
 public:
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;

  /// Seconds with the data in place. Operands may be sampled only if they lie on the host.
  virtual double predict(const Rates& rates) const = 0;

  /// Each view lies on the host or on `device`.
  virtual void run(Location device, std::span<const ConstView> inputs, const View& out) const = 0;

  /// Whether it is over sooner than any GPU could answer, which spares it the predictions.
  virtual bool is_tiny() const = 0;

 protected:
  Job() = default;
  ~Job() = default;
};

/// A job whose time is that of passing over its arrays once.
class MemoryBoundJob : public Job {
 public:
  double predict(const Rates& rates) const final { return rates.pass(static_cast<double>(bytes_)); }
  bool is_tiny() const final { return bytes_ < mebibyte; }

 protected:
  explicit MemoryBoundJob(int64_t bytes) : bytes_(bytes) {}
  ~MemoryBoundJob() = default;

 private:
  int64_t bytes_;
};

/// The GPU on which some of the views lie, or else the host. Throws ValueError for two GPUs.
Location common_location(std::span<const ConstView> views, const char* operation);

/// Where a job would run, and why.
Explanation explain_placement(const Job& job, std::span<const ConstView> inputs,
                              const ConstView& out, Options options);

/// Places and runs a job. What `auto` sent to a GPU that then fails is done on the CPU.
void place_and_run(const Job& job, std::span<const ConstView> inputs, const View& out,
                   const Options& options);

}  // namespace breakeven
