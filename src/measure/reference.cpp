#include "measure/reference.hpp"

#include <fmt/format.h>

#include <cstring>

#include <atomic>
#include <cmath>
#include "core/shape.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "io/numbers.hpp"
#include "ops/arrays.hpp"

namespace breakeven::measure {

void poison(const View& out) {
  const Array pattern({}, out.dtype, out.location);
  copy_after(nullptr, {&poison_bits, out.dtype, {}, {}, {}}, pattern);
  copy_after(nullptr,
             {pattern.view().data, out.dtype, out.shape, broadcast_strides({}, {}, out.shape),
              out.location},
             out);
}

bool is_poison(const ConstView& values, int64_t place) {
  return visit_bits(values.dtype, [&](auto tag) {
    return static_cast<const BE_TYPE(tag)*>(values.data)[place] ==
           static_cast<BE_TYPE(tag)>(poison_bits);
  });
}

int64_t count_poison(const ConstView& values) {
  std::atomic<int64_t> count = 0;
  parallel_ranges(element_count(values.shape), 256 * kibibyte, [&](int64_t first, int64_t last) {
    visit_bits(values.dtype, [&](auto tag) {
      const auto* bits = static_cast<const BE_TYPE(tag)*>(values.data);
      count += std::count(bits + first, bits + last, static_cast<BE_TYPE(tag)>(poison_bits));
    });
  });
  return count;
}

void Faults::add(const ConstView& result, const Dims& index, const std::string& truth) {
  if (is_full()) return;
  text_ += fmt::format("{}{} is {} but should be {}", count_++ == 0 ? "" : "; ",
                       index.empty() ? "the result" : "entry " + to_string(index),
                       io::format_element(result, index), truth);
}

std::string differences(const ConstView& result, const ConstView& expected) {
  const int64_t count = element_count(result.shape);
  const auto has_same_bits = [&](int64_t first, int64_t last) {
    return std::memcmp(advance(result.data, result.dtype, first),
                       advance(expected.data, result.dtype, first),
                       (last - first) * size_of(result.dtype)) == 0;
  };
  std::atomic<bool> is_equal = true;
  if (count == 0) return "";
  parallel_ranges(count, 256 * kibibyte, [&](int64_t first, int64_t last) {
    if (!has_same_bits(first, last)) is_equal = false;
  });
  if (is_equal) return "";
  Faults faults;
  for (int64_t i = 0; i < count && !faults.is_full(); ++i) {
    const auto is_nan = [&](const ConstView& view) {
      return std::isnan(load_as<double>(view.data, view.dtype, i));
    };
    if (has_same_bits(i, i + 1) || (is_nan(result) && is_nan(expected))) continue;
    const Dims index = unravel(i, result.shape);
    faults.add(result, index, io::format_element(expected, index));
  }
  return faults.text();
}

std::unique_ptr<Reference> reference_for(const Call& call) {
  switch (call.op) {
    case Op::add: return addition_reference(call.arrays[0], call.arrays[1], call.result());
    case Op::increment: return addition_reference(call.arrays[0], call.by.view(), call.result());
    case Op::sum: return sum_reference(call);
    default: return product_reference(call);
  }
}

}  // namespace breakeven::measure
