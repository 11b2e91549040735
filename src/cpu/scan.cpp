#include <limits>
#include <mutex>

#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

constexpr int64_t grain_bytes = 64 * kibibyte;

template <class Element>
Range scan_block(const ConstMatrix& block) {
  using Value = ValueType<Element>;
  // Short rows are taken by columns, as many at a time as stay in the cache.
  if (constexpr int64_t height = 256; block.cols < 16 && block.rows >= 16) {
    Range range = scan_block<Element>(block.block(0, 0, 1, 1));
    for (int64_t row = 0; row < block.rows; row += height)
      range =
          range.joined(scan_block<Element>(block.block(row, 0, height, block.cols).transposed()));
    return range;
  }
  Range range;
  with_step<1, 2>(block.col_stride, [&](auto step) {
    Value low = std::numeric_limits<Value>::max();
    Value high = std::numeric_limits<Value>::min();
    for (int64_t row = 0; row < block.rows; ++row) {
      const Element* run = block.at<Element>(row, 0);
      for (int64_t i = 0; i < block.cols; ++i) {
        const Value value = value_of(run[i * step]);
        low = lesser(low, value);
        high = greater(high, value);
      }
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
  const bool cuts_rows = ordered.cols > 16 * ordered.rows;
  const int64_t across = cuts_rows ? ordered.rows : ordered.cols;
  parallel_ranges(cuts_rows ? ordered.cols : ordered.rows,
                  ceil_div(grain_bytes / size_of(matrix.dtype), greater<int64_t>(1, across)),
                  [&](int64_t first, int64_t last) {
                    const ConstMatrix block = cuts_rows
                                                  ? ordered.block(0, first, across, last - first)
                                                  : ordered.block(first, 0, last - first, across);
                    const Range part = visit_integer(
                        matrix.dtype, [&](auto tag) { return scan_block<BE_TYPE(tag)>(block); });
                    const std::scoped_lock lock(mutex);
                    range = range.joined(part);
                  });
  return range;
}

FloatSummary scan_floats(const ConstMatrix& lines, double* norms) {
  FloatSummary summary;
  std::mutex mutex;
  parallel_ranges(lines.rows, ceil_div(grain_bytes / size_of(lines.dtype), lines.cols),
                  [&](int64_t first, int64_t last) {
                    const FloatSummary part = visit_float(lines.dtype, [&](auto tag) {
                      return scan_lines<BE_TYPE(tag)>(lines, first, last, norms);
                    });
                    const std::scoped_lock lock(mutex);
                    summary.merge(part);
                  });
  return summary;
}

}  // namespace breakeven::cpu
