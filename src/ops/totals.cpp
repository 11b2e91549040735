#include "ops/totals.hpp"

#include <fmt/format.h>

#include "core/shape.hpp"
#include "core/threads.hpp"
#include "cpu/backend.hpp"
#include "engine/product.hpp"
#include "engine/reduction.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"
#include "ops/overflow.hpp"

namespace breakeven {
namespace {

void check_shape(const Totals& totals, const Dims& shape) {
  if (totals.shape != shape)
    throw ValueError(fmt::format("totals of shape {} cannot take values of shape {}",
                                 to_string(totals.shape), to_string(shape)));
}

void add_each(const Totals& totals, const auto& value_at) {
  parallel_ranges(element_count(totals.shape), 64 * kibibyte, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) totals.entries[i] += value_at(i);
  });
}

}  // namespace

void add_values(const Totals& totals, const ConstView& values) {
  check_shape(totals, values.shape);
  const Array dense = cast(values, values.dtype == DType::uint64 ? DType::uint64 : DType::int64);
  add_each(totals, [&](int64_t i) {
    return Accumulator::from(load_as<Int128>(dense.view().data, dense.dtype(), i));
  });
}

void add_totals(const Totals& totals, const Totals& others) {
  check_shape(totals, others.shape);
  add_each(totals, [&](int64_t i) { return others.entries[i]; });
}

void add_product(const Totals& totals, const ConstView& a, const ConstView& b) {
  check_shape(totals, matmul_result(a, b, {.dtype = DType::int64}).shape);
  if (a.shape.size() != 2 || b.shape.size() != 2)
    throw ValueError("totals take the product of two matrices");
  if (element_count(a.shape) * element_count(b.shape) == 0) return;
  // A part that is not the last leaves its sums in the carry, and writes no result.
  cpu::CpuBackend cpu;
  ProductEngine(cpu, hardware().rates(Location::host()), gibibyte, {})
      .multiply({matrix_of(a),
                 matrix_of(b).transposed(),
                 Matrix::dense(totals.entries, DType::int64, a.shape[0], b.shape[1]),
                 {},
                 {totals.entries, b.shape[1], false, false}});
}

void add_sums(const Totals& totals, const ConstView& terms, const Axes& axes,
              const Options& options) {
  if (is_float(terms.dtype)) throw TypeError("totals are of integers");
  const Array low = sum(terms, axes,
                        {.dtype = DType::uint64,
                         .device = options.device,
                         .overflow = Overflow::wrap,
                         .stream = options.stream});
  const Array rounded = sum(
      terms, axes, {.dtype = DType::float64, .device = options.device, .stream = options.stream});
  check_shape(totals, low.shape());
  add_each(totals, [&](int64_t i) {
    return from_low_bits(low.data<uint64_t>()[i], rounded.data<double>()[i]);
  });
}

Array narrow(const Totals& totals, DType dtype, const char* operation, const Dims& origin,
             bool is_whole) {
  if (dtype == DType::boolean || origin.size() != totals.shape.size())
    throw TypeError("totals become numbers of their own rank");
  Array result(totals.shape, dtype);
  const std::span entries(totals.entries, element_count(totals.shape));
  if (is_float(dtype)) {
    visit_float(dtype, [&](auto tag) {
      std::ranges::transform(entries, result.data<BE_TYPE(tag)>(),
                             &Accumulator::rounded<BE_TYPE(tag)>);
    });
    return result;
  }
  const auto first_outside = [&](DType type) {
    return std::ranges::find_if_not(entries, [limits = Limits::of(type)](const Accumulator& entry) {
      return entry.is_within(limits.low, limits.high);
    });
  };
  if (const auto outside = first_outside(dtype); outside != entries.end()) {
    Dims index = unravel(outside - entries.begin(), totals.shape);
    for (int axis = 0; axis < index.size(); ++axis) index[axis] += origin[axis];
    throw_overflow(operation, index, *outside, dtype,
                   [&](DType type) { return is_whole && first_outside(type) == entries.end(); });
  }
  for (int64_t i = 0; i < std::ssize(entries); ++i)
    store_bits(result.view().data, dtype, i, entries[i].word[0]);
  return result;
}

Array compensated_sums(const ConstView& terms, int summed) {
  if (!is_float(terms.dtype) || summed < 0 || summed > terms.shape.size())
    throw TypeError("compensated sums are of floats, over axes that they have");
  const Dims kept{terms.shape.begin(), terms.shape.end() - summed};
  Dims shape = kept;
  shape.push_back(2);
  Array result(shape, DType::float64);
  const std::span sums(static_cast<Partial<double>*>(result.view().data), element_count(kept));
  std::ranges::fill(sums, Partial<double>());
  if (element_count(terms.shape) == 0) return result;
  // A piece that is not the last leaves its sums in the carry.
  cpu::sum(sum_job(terms, unallocated({kept, DType::float64}),
                   {.dtype = DType::float64, .carry = sums.data(), .is_last = false}));
  for (Partial<double>& sum : sums) sum.extra = std::isfinite(sum.extra) ? sum.extra : 0;
  return result;
}

}  // namespace breakeven
