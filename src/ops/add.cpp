#include "ops/add.hpp"

#include <fmt/format.h>

#include "core/visit.hpp"
#include "cpu/backend.hpp"
#include "engine/addition.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"
#include "ops/overflow.hpp"
#include "ops/placement.hpp"

namespace breakeven {
namespace {

/// An integer of an operand, by its index in the result.
Int128 integer_at(const ConstView& operand, const Dims& index, const Dims& shape) {
  const int64_t offset = offset_of(index, broadcast_strides(operand.shape, operand.strides, shape));
  uint64_t bits = 0;
  copy_after(
      nullptr,
      {advance(operand.data, operand.dtype, offset), operand.dtype, {}, {}, operand.location},
      {&bits, operand.dtype, {}, {}});
  return load_as<Int128>(&bits, operand.dtype, 0);
}

class AdditionJob final : public MemoryBoundJob {
 public:
  AdditionJob(const char* operation, const ConstView& a, const ConstView& b, const View& out,
              const Options& options)
      : MemoryBoundJob(byte_count(a) + byte_count(b) + byte_count(out)),
        operation_(operation),
        options_(options) {}

  void run(Location device, std::span<const ConstView> inputs, const View& out) const override {
    cpu::CpuBackend host;
    const auto index = run_addition(*hardware().open(device, options_.stream), host, inputs[0],
                                    inputs[1], out, options_);
    if (!index) return;
    const Int128 sum =
        integer_at(inputs[0], *index, out.shape) + integer_at(inputs[1], *index, out.shape);
    const Range a = range_in(inputs[0]);
    const Range b = range_in(inputs[1]);
    throw_overflow(operation_, *index, Accumulator::from(sum), out.dtype, [&](DType type) {
      return range_of(type).contains({a.low + b.low, a.high + b.high});
    });
  }

 private:
  const char* operation_;
  const Options& options_;
};

}  // namespace

Options with_scalar(Options options, DType array, const Scalar& number) {
  options.dtype = options.dtype.value_or(number.dtype_with(array));
  return options;
}

ResultSpec add_result_as(const char* operation, const ConstView& a, const ConstView& b,
                         const Options& options) {
  check_view(a, operation, "A");
  check_view(b, operation, "B");
  const auto shape = broadcast_shapes(a.shape, b.shape);
  if (!shape) {
    throw ValueError(fmt::format("{}: shapes {} and {} do not broadcast", operation,
                                 to_string(a.shape), to_string(b.shape)));
  }
  const auto is_full = [&](const ConstView& operand) { return operand.shape == *shape; };
  return {
      *shape,
      result_dtype(promote(a.dtype, b.dtype), is_float(a.dtype) || is_float(b.dtype), options,
                   operation),
      common_location({{a, b}}, operation),
      shape->size() > 1 && (is_full(a) || is_full(b)) && is_column_major(a) && is_column_major(b)};
}

void add_as(const char* operation, const ConstView& a, const ConstView& b, const View& out,
            const Options& options) {
  const ResultSpec spec = add_result_as(operation, a, b, options);
  // As in NumPy, the operands also broadcast to `out`.
  const bool fills_out =
      spec.shape == out.shape || broadcast_shapes(spec.shape, out.shape) == out.shape;
  check_output(out, fills_out ? out.shape : spec.shape, operation);
  const DType dtype = computing_dtype(spec.dtype, out.dtype, options, operation);
  const auto run_into = [&](const ConstView& first, const ConstView& second, const View& target) {
    place_and_run(AdditionJob(operation, first, second, target, options), {{first, second}}, target,
                  options);
  };
  if (dtype == out.dtype) {
    const bool meets_a = may_overlap(a, out);
    const bool meets_b = may_overlap(b, out);
    if (!meets_b && (!meets_a || is_same_view(a, out))) return run_into(a, b, out);
    if (!meets_a && is_same_view(b, out)) return run_into(b, a, out);
  }
  // Nothing that the operands hold is touched until the whole result stands.
  const Array memory(out.shape, dtype, out.location);
  View result = memory;
  result.strides = dense_strides_like(out);
  run_into(a, b, result);
  copy_after(options.stream, result, out);
}

ResultSpec add_result(const ConstView& a, const ConstView& b, const Options& options) {
  return add_result_as("add", a, b, options);
}

void add(const ConstView& a, const ConstView& b, const View& out, const Options& options) {
  add_as("add", a, b, out, options);
}

Array add(const ConstView& a, const ConstView& b, const Options& options) {
  const ResultSpec spec = add_result(a, b, options);
  Array result(spec.shape, spec.dtype, spec.location);
  add(a, b, result, options);
  return result;
}

Array add(const ConstView& a, Scalar b, const Options& options) {
  return add(a, b.view(), with_scalar(options, a.dtype, b));
}

void increment(const View& a, Scalar by, const Options& options) {
  add_as("increment", a, by.view(), a, with_scalar(options, a.dtype, by));
}

Explanation explain_add(const ConstView& a, const ConstView& b, const Options& options) {
  const View out = unallocated(add_result(a, b, options));
  return explain_placement(AdditionJob("add", a, b, out, options), {{a, b}}, out, options);
}

}  // namespace breakeven
