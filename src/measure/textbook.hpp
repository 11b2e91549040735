// The textbook loop and kernel of a plain problem, as variants.
#pragma once

#include "measure/problem.hpp"

namespace breakeven::measure {

/// On a workload's arrays, or on parts of them.
TextbookJob textbook_job(Op op, Arrays arrays);

Variant textbook_loop(const Problem& problem);

class TextbookKernel {
 public:
  TextbookKernel(Lab& lab, const Problem& problem, const std::optional<TextbookLaunch>& launch);

  /// Only queues it.
  void launch(Arrays arrays, int stream) const;

  Variant variant() const;

  /// Sets the record's launch, and its fault if the GPU would refuse it.
  void describe(Arrays arrays, Record& record) const;

 private:
  TextbookJob job_for(Arrays arrays) const;
  cuda::Geometry geometry_for(const TextbookJob& job) const;

  cuda::Instruments* instruments_;
  Op op_;
  TextbookLaunch launch_;
  cuda::Kernel kernel_;
  uint64_t step_;
  Array scratch_;
};

}  // namespace breakeven::measure
