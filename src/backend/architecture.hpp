// A kind of processor as data: its kernels, its tuning values, and how fast one of its kind is.
#pragma once

#include "backend/product_jobs.hpp"

namespace breakeven {

class Backend;
struct Rates;

/// A row of a back end's table of product kernels.
struct ProductKernel {
  const char* name;
  MultiplyJob::Operands operands;
  bool (*applies)(const MultiplyJob&, const Rates&);
  double (*seconds)(const MultiplyJob&, const Rates&);
  void (*run)(Backend&, const MultiplyJob&);
  /// Whether it can also leave planes' products in the job's form.
  bool (*fuses_epilogue)(const MultiplyJob&, const Rates&) = nullptr;
};

/// A row of a table for add or sum, all of whose kernels cost one pass over memory.
template <class Result, class... Job>
struct ArrayKernel {
  const char* name;
  bool (*applies)(const Job&...);
  Result (*run)(const Job&...);
};

/// For the general kernel, which ends a table.
constexpr auto always = [](const auto&...) { return true; };

const auto& first_that_applies(const auto& table, const auto&... job) {
  return *std::ranges::find_if(table, [&](const auto& row) { return row.applies(job...); });
}

struct Architecture {
  bool is_gpu;
  /// The special ones first. Of each kind of operands, the first that applies runs.
  std::span<const ProductKernel> kernels;

  int plane_lines;  ///< planes are padded to multiples of these two
  int plane_depth;
  bool interleaves_b;
  double gathering;   ///< what a split spends on an element, beside one for each residue
  double join_entry;  ///< the least that joining an entry costs, in 32-bit multiply-adds

  int64_t least_strassen_half;  ///< below this side, products lose more than the costs show
  int64_t least_aligned_lines;  ///< from which BLAS repays a copy whose lines start on 16 bytes
  bool runs_dots_backwards;     ///< its BLAS does
  bool guesses_ranges;          ///< verifying a guess during the split is cheaper than a scan
  bool samples_bools;           ///< looking whether a few terms settle them is cheap

  /// A stack of matrices that are no larger than a cube of this edge has one plan.
  double stacked_integer_edge;
  double stacked_float_edge;
  int64_t most_stacked_elements;  ///< in one call of a kernel
};

/// How fast one side of a machine is: all that the cost model knows of it.
struct Rates {
  const Architecture* architecture = nullptr;
  int units = 1;      ///< threads, or multiprocessors
  double memory = 0;  ///< bytes read and written per second

  // Multiply-adds per second in a large product.
  double int8 = 0;
  double float32 = 0;
  double float64 = 0;
  double direct32 = 0;
  double direct64 = 0;
  double direct_wide = 0;

  double plane_elements = 0;  ///< split or joined per second, where memory is not the limit
  double step = 0;            ///< seconds that any kernel or parallel loop costs
  double wait = 0;            ///< seconds to get an answer back to the calling thread

  /// One step that moves `bytes` and needs `compute_seconds`.
  double pass(double bytes, double compute_seconds = 0) const {
    const double shared = greater(bytes / memory, compute_seconds);
    // On a CPU, a small step stays on the calling thread.
    return architecture->is_gpu ? step + shared
                                : lesser(step + shared, 0.1 * step + shared * units);
  }

  /// A job each of whose matrices is as much work as one of this size, at this rate.
  double pass(const MultiplyJob& job, const Extents& worked, double rate) const {
    return pass(job.bytes(), static_cast<double>(job.batch.count * job.outputs()) *
                                 worked.multiply_adds() / rate);
  }

  /// Of the unit that does a job of integers or floats.
  double rate_for(const MultiplyJob& job) const {
    if (job.operands == MultiplyJob::Operands::floats)
      return size_of(job.a.dtype) == 4 ? float32 : float64;
    return job.words == 0 ? direct32 : (job.words == 1 ? direct64 : direct_wide);
  }

  /// Null where there is none.
  const ProductKernel* kernel_for(const MultiplyJob& job) const {
    for (const ProductKernel& kernel : architecture->kernels) {
      if (kernel.operands == job.operands && kernel.applies(job, *this)) return &kernel;
    }
    return nullptr;
  }
};

}  // namespace breakeven
