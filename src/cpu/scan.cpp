#include <limits>
#include <mutex>

#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

constexpr int64_t grain = 64 * kibibyte;

/// The range of the elements numbered first to last - 1, row by row.
template <class Element>
Range scan_part(const ConstMatrix& matrix, int64_t first, int64_t last) {
  using Value = ValueType<Element>;
  Range range;
  vectorized([&] {
    Value low = std::numeric_limits<Value>::max();
    Value high = std::numeric_limits<Value>::min();
    for (int64_t at = first; at < last;) {
      const int64_t col = at % matrix.cols;
      const int64_t count = lesser(matrix.cols - col, last - at);
      const Element* run = matrix.at<Element>(at / matrix.cols, col);
      for (int64_t i = 0; i < count; ++i) {
        const Value value = value_of(run[i * matrix.col_stride]);
        low = lesser(low, value);
        high = greater(high, value);
      }
      at += count;
    }
    range = {low, high};
  });
  return range;
}

/// Calls add(line, element) for a block of lines, reading in the order of memory.
template <class Float, class Add>
void for_each_element(const ConstMatrix& block, const Add& add) {
  const int64_t width = block.is_row_major() ? block.cols : 1;
  for (int64_t first = 0; first < block.cols; first += width) {
    for (int64_t line = 0; line < block.rows; ++line) {
      for (int64_t col = first; col < first + width; ++col) add(line, *block.at<Float>(line, col));
    }
  }
}

template <class Float>
FloatSummary scan_lines(const ConstMatrix& lines, int64_t first, int64_t last, double* norms) {
  constexpr int64_t group = 32;
  const NormLimits limits = norm_limits(lines.cols);
  FloatSummary summary;
  for (; first < last; first += group) {
    const ConstMatrix block = lines.block(first, 0, lesser(group, last - first), lines.cols);
    std::array<LineSize, group> sizes{};
    std::array<double, group> inverse_means{};
    std::array<LineSpread, group> spreads{};
    for_each_element<Float>(block, [&](int64_t line, Float x) { sizes[line].add(std::array{x}); });
    for (int64_t line = 0; line < block.rows; ++line) {
      inverse_means[line] = sizes[line].inverse_mean(lines.cols);
    }
    for_each_element<Float>(
        block, [&](int64_t line, Float x) { spreads[line].add(x, inverse_means[line]); });
    for (int64_t line = 0; line < block.rows; ++line) {
      norms[first + line] = summary.add(sizes[line], spreads[line], lines.cols, limits);
    }
  }
  return summary;
}

}  // namespace

Range scan_integers(const ConstMatrix& matrix) {
  const ConstMatrix ordered = matrix.in_memory_order();
  Range range{range_of(matrix.dtype).high, range_of(matrix.dtype).low};
  std::mutex mutex;
  parallel_ranges(ordered.rows * ordered.cols, grain, [&](int64_t first, int64_t last) {
    const Range part = visit_integer(
        matrix.dtype, [&](auto tag) { return scan_part<BE_TYPE(tag)>(ordered, first, last); });
    const std::scoped_lock lock(mutex);
    range = range.joined(part);
  });
  return range;
}

FloatSummary scan_floats(const ConstMatrix& lines, double* norms) {
  FloatSummary summary;
  std::mutex mutex;
  parallel_ranges(lines.rows, ceil_div(grain, lines.cols), [&](int64_t first, int64_t last) {
    const FloatSummary part = visit_float(
        lines.dtype, [&](auto tag) { return scan_lines<BE_TYPE(tag)>(lines, first, last, norms); });
    const std::scoped_lock lock(mutex);
    summary.merge(part);
  });
  return summary;
}

}  // namespace breakeven::cpu
