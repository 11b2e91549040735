// What add and sum must give, by the plainest loops.
#include <fmt/format.h>

#include <cmath>

#include "core/loop.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "measure/reference.hpp"

namespace breakeven::measure {
namespace {

using Real = long double;

class ExactReference final : public Reference {
 public:
  explicit ExactReference(Array expected) : expected_(std::move(expected)) {}
  std::string check(const ConstView& result) override { return differences(result, expected_); }

 private:
  Array expected_;
};

/// Calls add(number of a sum, offset, step, count) for each run of its terms.
void for_each_term(const Call& call, const auto& add) {
  const ConstView& terms = call.arrays[0];
  const Dims sums = sum_result(terms, {call.axes.summed, true}).shape;
  const Dims numbering = broadcast_strides(sums, row_major_strides(sums), terms.shape);
  const Loop<2> loop(terms.shape, {&terms.strides, &numbering});
  loop.for_each_run(0, element_count(terms.shape), [&](const auto& offsets, int64_t length) {
    const int64_t term_step = loop.step(0);
    const int64_t sum_step = loop.step(1);
    if (sum_step == 0) return add(offsets[1], offsets[0], term_step, length);
    for (int64_t i = 0; i < length; ++i)
      add(offsets[1] + i * sum_step, offsets[0] + i * term_step, 0, 1);
  });
}

class FloatSumReference final : public Reference {
 public:
  explicit FloatSumReference(const Call& call)
      : sums_(element_count(call.result().shape)),
        sizes_(sums_.size()),
        depth_(static_cast<Real>(element_count(call.arrays[0].shape)) /
               greater<Real>(1, sums_.size())) {
    visit(call.arrays[0].dtype, [&](auto tag) {
      const auto* terms = static_cast<const BE_TYPE(tag)*>(call.arrays[0].data);
      for_each_term(call, [&](int64_t number, int64_t offset, int64_t step, int64_t count) {
        Real sum = sums_[number];
        Real size = sizes_[number];
        for (int64_t i = 0; i < count; ++i) {
          const Real term = value_of(terms[offset + i * step]);
          sum += term;
          size += std::abs(term);
        }
        sums_[number] = sum;
        sizes_[number] = size;
      });
    });
  }

  std::string check(const ConstView& result) override {
    const bool is_single = result.dtype == DType::float32;
    // The second part allows for a plain loop in float64.
    const Real bound =
        (std::log2(depth_ + 1) + 20) * (is_single ? 0x1p-24L : 0x1p-53L) + depth_ * 0x1p-53L;
    const Real largest =
        is_single ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    Faults faults;
    for (int64_t i = 0; i < std::ssize(sums_); ++i) {
      const Real error = std::abs(load_as<Real>(result.data, result.dtype, i) - sums_[i]);
      if (!(sizes_[i] < largest) ||
          error <= bound * sizes_[i] + std::numeric_limits<float>::min() * is_single)
        continue;
      faults.add(result, unravel(i, result.shape),
                 fmt::format("{}", static_cast<double>(sums_[i])));
    }
    return faults.text();
  }

 private:
  std::vector<Real> sums_;
  std::vector<Real> sizes_;
  Real depth_;
};

}  // namespace

std::unique_ptr<Reference> addition_reference(const ConstView& a, const ConstView& b,
                                              const ResultSpec& result) {
  const Array expected(result.shape, result.dtype);
  const Dims a_strides = broadcast_strides(a.shape, a.strides, result.shape);
  const Dims b_strides = broadcast_strides(b.shape, b.strides, result.shape);
  const Loop<3> loop(result.shape, {&expected.view().strides, &a_strides, &b_strides});
  visit(result.dtype, [&](auto tag) {
    using Element = BE_TYPE(tag);
    using Number = std::conditional_t<std::is_floating_point_v<Element>, Element, uint64_t>;
    auto* out = static_cast<Element*>(expected.view().data);
    parallel_ranges(element_count(result.shape), 64 * kibibyte, [&](int64_t first, int64_t last) {
      loop.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
        const int64_t a_step = loop.step(1);
        const int64_t b_step = loop.step(2);
        for (int64_t i = 0; i < length; ++i) {
          out[offsets[0] + i] =
              cast_element<Element>(load_as<Number>(a.data, a.dtype, offsets[1] + i * a_step) +
                                    load_as<Number>(b.data, b.dtype, offsets[2] + i * b_step));
        }
      });
    });
  });
  return std::make_unique<ExactReference>(expected);
}

std::unique_ptr<Reference> sum_reference(const Call& call) {
  const ResultSpec result = call.result();
  if (is_float(result.dtype)) return std::make_unique<FloatSumReference>(call);
  // A sum that does not fit has failed before it gets here, so the low bits tell all.
  std::vector<uint64_t> sums(element_count(result.shape));
  visit_integer(call.arrays[0].dtype, [&](auto tag) {
    const auto* terms = static_cast<const BE_TYPE(tag)*>(call.arrays[0].data);
    for_each_term(call, [&](int64_t number, int64_t offset, int64_t step, int64_t count) {
      uint64_t sum = sums[number];
      for (int64_t i = 0; i < count; ++i) sum += value_of(terms[offset + i * step]);
      sums[number] = sum;
    });
  });
  const Array expected(result.shape, result.dtype);
  visit_integer(result.dtype, [&](auto tag) {
    std::ranges::transform(sums, static_cast<BE_TYPE(tag)*>(expected.view().data),
                           cast_element<BE_TYPE(tag), uint64_t>);
  });
  return std::make_unique<ExactReference>(expected);
}

}  // namespace breakeven::measure
