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

namespace {

double root_mean_square(const ConstView& values) {
  double squares = 0;
  for (int64_t i = 0; i < values.shape[0]; ++i) {
    if (const auto value = load_as<double>(values.data, values.dtype, i); std::isfinite(value))
      squares += value * value;
  }
  return std::sqrt(squares / static_cast<double>(values.shape[0]));
}

}  // namespace

std::string disagreement(const std::string& name, const ConstView& found, const ConstView& known,
                         double relative) {
  if (found.dtype == known.dtype && std::memcmp(found.data, known.data, byte_count(found)) == 0)
    return "";
  const bool is_real = is_float(found.dtype) || is_float(known.dtype);
  // An entry that is small by cancellation still carries the rounding of its larger terms.
  const double typical = is_real ? root_mean_square(known) : 0;
  std::string text;
  for (int64_t i = 0, shown = 0; i < found.shape[0] && shown < Faults::shown; ++i) {
    const bool is_missing = is_poison(found, i) && !is_poison(known, i);
    if (is_real) {
      const auto x = load_as<double>(found.data, found.dtype, i);
      const auto y = load_as<double>(known.data, known.dtype, i);
      const bool is_near =
          std::isfinite(y) && std::abs(x - y) <= relative * greater(std::abs(y), typical);
      if (!is_missing && (x == y || (std::isnan(x) && std::isnan(y)) || is_near)) continue;
    } else if (load_as<Int128>(found.data, found.dtype, i) ==
               load_as<Int128>(known.data, known.dtype, i)) {
      continue;
    }
    const auto shown_as = [&](const ConstView& values) {
      return is_poison(values, i) ? "unwritten" : io::format_element(values, {i});
    };
    const std::string entry = found.shape[0] == 1 ? name : fmt::format("{}[{}]", name, i);
    text += fmt::format("{}{} is {} but should be {}", shown++ == 0 ? "the result differs: " : "; ",
                        entry, shown_as(found), shown_as(known));
  }
  return text;
}

double rounding_allowance(DType dtype, int64_t terms) {
  // The constant allows for fused products and fast functions; the root, for another order of
  // summing.
  return (64 + 4 * std::sqrt(static_cast<double>(terms))) *
         (size_of(dtype) == 8 ? 0x1p-53 : 0x1p-24);
}

std::unique_ptr<Reference> reference_for(const Call& call) {
  switch (call.op) {
    case Op::add: return addition_reference(call.arrays[0], call.arrays[1], call.result());
    case Op::increment: return addition_reference(call.arrays[0], call.by.view(), call.result());
    case Op::sum: return sum_reference(call);
    case Op::matmul: break;
  }
  return product_reference(call);
}

}  // namespace breakeven::measure
