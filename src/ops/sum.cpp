#include <fmt/format.h>

#include <bitset>

#include "engine/reduction.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"
#include "ops/overflow.hpp"
#include "ops/placement.hpp"

namespace breakeven {
namespace {

constexpr const char* operation = "sum";

using AxisSet = std::bitset<Dims::max_rank>;

AxisSet summed_axes(const ConstView& a, const Axes& axes) {
  if (!axes.summed) return AxisSet().set();
  const int rank = a.shape.size();
  AxisSet summed;
  for (const int64_t axis : *axes.summed) {
    if (axis < -rank || axis >= rank) {
      throw ValueError(
          fmt::format("{}: shape {} has no axis {}", operation, to_string(a.shape), axis));
    }
    if (summed[(axis + rank) % rank])
      throw ValueError(fmt::format("{}: axis {} is named twice", operation, axis));
    summed.set((axis + rank) % rank);
  }
  return summed;
}

/// The whole of an integer sum, from its low bits and its rounded value.
Accumulator exact_sum(const ConstView& terms, Location device) {
  uint64_t low = 0;
  double rounded = 0;
  const std::unique_ptr<Backend> backend = hardware().open(device, nullptr);
  run_reduction(*backend, terms, view(&low, {}), {.overflow = Overflow::wrap});
  run_reduction(*backend, terms, view(&rounded, {}), {});
  return from_low_bits(low, rounded);
}

class SummationJob final : public MemoryBoundJob {
 public:
  SummationJob(const ConstView& a, const Axes& axes, const View& out, const Options& options)
      : MemoryBoundJob(byte_count(a) + byte_count(out)),
        summed_(summed_axes(a, axes)),
        keeps_axes_(axes.keepdims),
        options_(options) {}

  void run(Location device, std::span<const ConstView> inputs, const View& out) const override {
    const int rank = inputs[0].shape.size();
    Dims order;
    View sums{out.data, out.dtype, {}, {}, out.location};
    for (int axis = 0; axis < rank; ++axis) {
      if (summed_[axis]) continue;
      sums.shape.push_back(inputs[0].shape[axis]);
      sums.strides.push_back(out.strides[keeps_axes_ ? axis : order.size()]);
      order.push_back(axis);
    }
    for (int axis = 0; axis < rank; ++axis) {
      if (summed_[axis]) order.push_back(axis);
    }
    ConstView terms = permuted(inputs[0], order);
    const auto index =
        run_reduction(*hardware().open(device, options_.stream), terms, sums, options_);
    if (!index) return;

    for (int axis = 0; axis < index->size(); ++axis) terms = slice(terms, axis, (*index)[axis], 1);
    throw_overflow(operation, unravel(offset_of(*index, row_major_strides(sums.shape)), out.shape),
                   exact_sum(terms, device), out.dtype,
                   element_count(out.shape) == 1
                       ? nullptr
                       : holding({range_in(inputs[0]), {1, 1}, element_count(terms.shape)}));
  }

 private:
  AxisSet summed_;
  bool keeps_axes_;
  const Options& options_;
};

}  // namespace

ResultSpec sum_result(const ConstView& a, const Axes& axes, const Options& options) {
  check_view(a, operation, "A");
  const AxisSet summed = summed_axes(a, axes);
  DType dtype = is_float(a.dtype) ? a.dtype : integer_dtype(8, !is_unsigned_integer(a.dtype));
  if (options.dtype) dtype = result_dtype(a.dtype, is_float(a.dtype), options, operation);
  ResultSpec spec{{}, dtype, a.location};
  for (int axis = 0; axis < a.shape.size(); ++axis) {
    if (!summed[axis] || axes.keepdims) spec.shape.push_back(summed[axis] ? 1 : a.shape[axis]);
  }
  spec.is_column_major = spec.shape.size() > 1 && is_column_major(a);
  return spec;
}

void sum(const ConstView& a, const Axes& axes, const View& out, const Options& options) {
  const ResultSpec spec = sum_result(a, axes, options);
  check_output(out, spec.shape, operation);
  DType dtype = computing_dtype(spec.dtype, out.dtype, options, operation);
  // As in NumPy, out's type is the sum's unless another is named.
  if (!options.dtype) dtype = out.dtype;
  const auto run_into = [&](const View& target) {
    place_and_run(SummationJob(a, axes, target, options), {&a, 1}, target, options);
  };
  if (dtype == out.dtype && !may_overlap(a, out)) return run_into(out);
  const Array result(spec.shape, dtype, out.location);
  run_into(result);
  copy_after(options.stream, result, out);
}

Array sum(const ConstView& a, const Axes& axes, const Options& options) {
  const ResultSpec spec = sum_result(a, axes, options);
  Array result(spec.shape, spec.dtype, spec.location);
  sum(a, axes, result, options);
  return result;
}

Explanation explain_sum(const ConstView& a, const Axes& axes, const Options& options) {
  const View out = unallocated(sum_result(a, axes, options));
  return explain_placement(SummationJob(a, axes, out, options), {&a, 1}, out, options);
}

}  // namespace breakeven
