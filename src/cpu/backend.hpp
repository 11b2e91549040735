#pragma once

#include <utility>

#include "backend/backend.hpp"
#include "core/host_copy.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {

/// Every call is complete when it returns. One object serves one thread.
class CpuBackend : public Backend {
 public:
  /// For a kernel to report what it has found.
  void note(int64_t overflow) { first_overflow_ = lesser(first_overflow_, overflow); }

  Location location() const override { return Location::host(); }
  Buffer allocate(int64_t bytes) override { return allocate_host_scratch(bytes); }
  void copy(const ConstView& from, const View& to) override { host_copy(from, to); }

  const char* add(const AddJob& job) override { return note(cpu::add(job)); }
  const char* sum(const SumJob& job) override { return note(cpu::sum(job)); }
  void mix(const MixJob& job) override { cpu::mix(job); }

  std::array<Range, 2> scan_integers(const ConstMatrix& a, const ConstMatrix& b) override {
    return {cpu::scan_integers(a), cpu::scan_integers(b)};
  }
  std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                          double* norms) override {
    return {cpu::scan_floats(a, norms), cpu::scan_floats(b, norms + a.rows)};
  }

  void split(const SplitJob& job) override {
    if (job.verifies) verify(job.source, job.expected);
    cpu::split(job);
  }
  void cast_verified(const ConstMatrix& from, const Matrix& to, Limits expected) override {
    verify(from, expected);
    copy(from.view(location()), to.view(location()));
  }
  bool was_surprised() override { return std::exchange(was_surprised_, false); }
  void sum_offsets(const OffsetJob& job) override { cpu::sum_offsets(job); }
  void mirror(const Matrix& first, int64_t count, int64_t stride) override {
    cpu::mirror(first, count, stride);
  }

  void join(const JoinJob& job) override { note(cpu::join(job)); }
  void join_doubles(const double* values, const Epilogue& epilogue) override {
    note(cpu::join_doubles(values, epilogue));
  }

  void wait() override {}
  int64_t finish() override { return std::exchange(first_overflow_, no_overflow); }

 private:
  void verify(const ConstMatrix& integers, Limits expected) {
    was_surprised_ |= !Range{expected.low, expected.high}.contains(cpu::scan_integers(integers));
  }
  const char* note(const Done& done) {
    note(done.overflow);
    return done.kernel;
  }

  int64_t first_overflow_ = no_overflow;
  bool was_surprised_ = false;
};

}  // namespace breakeven::cpu
