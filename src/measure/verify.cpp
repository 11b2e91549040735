#include "measure/verify.hpp"

#include <fmt/format.h>

#include <breakeven/operations.hpp>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "io/text.hpp"
#include "numeric/sink.hpp"
#include "ops/arrays.hpp"
#include "ops/overflow.hpp"

namespace breakeven::measure {
namespace {

using Real = long double;

template <class Number>
Number entry(const ConstMatrix& matrix, int64_t row, int64_t col) {
  return visit(matrix.dtype, [&](auto tag) {
    return static_cast<Number>(value_of(*matrix.at<BE_TYPE(tag)>(row, col)));
  });
}

/// The promise for floats: within k u |A||B| of the truth, underflow and overflow aside.
struct FloatBound {
  Real relative;
  Real underflow;
  Real largest;

  FloatBound(DType dtype, int64_t k) {
    visit_float(dtype, [&](auto tag) {
      using Traits = std::numeric_limits<BE_TYPE(tag)>;
      // A hundredth more covers the second order, and the reference's own rounding.
      relative = 1.01L * static_cast<Real>(k) * Traits::epsilon() / 2;
      underflow = static_cast<Real>(k) * Traits::denorm_min();
      largest = Traits::max();
    });
  }

  /// `size` is the entry of |A||B|, and `copies` counts the entries whose errors add up.
  bool allows(Real difference, Real size, Real copies = 1) const {
    return !(size < largest) || std::abs(difference) <= relative * size + copies * underflow;
  }
};

/// The operand as the product sees it: floats are cast to the result's type first.
Array as_operand(const ConstView& operand, DType result) {
  Array dense(operand.shape, is_float(result) ? result : operand.dtype);
  host_copy(operand, dense);
  return dense;
}

std::string check_entry(const ConstMatrix& a, const ConstMatrix& b, const ConstMatrix& result,
                        int64_t row, int64_t col, Overflow overflow) {
  std::string truth;
  if (is_float(result.dtype)) {
    Real sum = 0;
    Real size = 0;
    for (int64_t p = 0; p < a.cols; ++p) {
      const Real term = entry<Real>(a, row, p) * entry<Real>(b, p, col);
      sum += term;
      size += std::abs(term);
    }
    if (FloatBound(result.dtype, a.cols).allows(entry<Real>(result, row, col) - sum, size))
      return "";
    truth = fmt::format("{}", static_cast<double>(sum));
  } else {
    const Accumulator sum = exact_dot(a.block(row, 0, 1, a.cols).view({}),
                                      b.transposed().block(col, 0, 1, a.cols).view({}));
    const Limits limits = Limits::of(result.dtype);
    const bool is_bool = result.dtype == DType::boolean;
    const uint64_t expected = is_bool ? static_cast<uint64_t>(sum != Accumulator{}) : sum.word[0];
    const bool bits_match =
        (entry<uint64_t>(result, row, col) - expected) << (64 - 8 * size_of(result.dtype)) == 0;
    const bool fits =
        is_bool || overflow == Overflow::wrap || sum.is_within(limits.low, limits.high);
    if (bits_match && fits) return "";
    truth = to_string(sum);
  }
  return fmt::format("entry ({}, {}) is {} but should be {}", row, col,
                     io::format_element(result.view({}), row, col), truth);
}

/// matrix x vectors, with the entries passed through `read`.
template <class Number, size_t Width, class Read>
auto apply(const ConstMatrix& matrix, const std::vector<std::array<Number, Width>>& vectors,
           const Read& read) {
  std::vector<std::array<Number, Width>> product(matrix.rows);
  parallel_ranges(matrix.rows, 16, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      std::array<Number, Width> sums{};
      for (int64_t col = 0; col < matrix.cols; ++col) {
        const auto value = entry<Number>(matrix, row, col);
        for (size_t i = 0; i < Width; ++i) sums[i] += read(value, i) * vectors[col][i];
      }
      product[row] = sums;
    }
  });
  return product;
}

/// The first row that fails Freivalds's test, or -1.
int64_t failing_row(const ConstMatrix& a, const ConstMatrix& b, const ConstMatrix& result,
                    std::mt19937_64& random) {
  if (is_float(result.dtype)) {
    // The second vector is all ones and meets magnitudes, which gives the rows' sums of |A||B|.
    const auto read = [](Real value, size_t i) { return i == 0 ? value : std::abs(value); };
    std::vector<std::array<Real, 2>> x(b.cols);
    for (auto& pair : x) pair = {random() % 2 == 0 ? 1.0L : -1.0L, 1};
    const auto expected = apply(a, apply(b, x, read), read);
    const auto found = apply(result, x, read);
    const FloatBound bound(result.dtype, a.cols + 1);
    for (int64_t row = 0; row < a.rows; ++row) {
      if (!bound.allows(found[row][0] - expected[row][0], expected[row][1], b.cols)) return row;
    }
  } else if (result.dtype != DType::boolean) {
    // Modulo a power of two, each vector misses an error with a chance of at most a half.
    constexpr size_t trials = 12;
    const auto read = [](uint64_t value, size_t) { return value; };
    std::vector<std::array<uint64_t, trials>> x(b.cols);
    for (auto& values : x) std::ranges::generate(values, std::ref(random));
    const auto expected = apply(a, apply(b, x, read), read);
    const auto found = apply(result, x, read);
    for (int64_t row = 0; row < a.rows; ++row) {
      for (size_t i = 0; i < trials; ++i) {
        if ((found[row][i] - expected[row][i]) << (64 - 8 * size_of(result.dtype)) != 0) return row;
      }
    }
  }
  return -1;
}

Array magnitudes(const ConstView& operand, DType dtype) {
  Array sizes = as_operand(operand, dtype);
  visit_float(dtype, [&](auto tag) {
    auto* values = sizes.data<BE_TYPE(tag)>();
    std::transform(values, values + element_count(sizes.shape()), values,
                   [](auto value) { return std::abs(value); });
  });
  return sizes;
}

}  // namespace

void poison(const View& out) {
  const uint64_t bits = ~uint64_t{0} - 0x12345;
  const Array pattern({}, out.dtype, out.location);
  copy_after(nullptr, {&bits, out.dtype, {}, {}, {}}, pattern);
  copy_after(nullptr,
             {pattern.view().data, out.dtype, out.shape, broadcast_strides({}, {}, out.shape),
              out.location},
             out);
}

std::string verify_product(const ConstView& a_view, const ConstView& b_view,
                           const ConstView& result_view, Overflow overflow) {
  const ConstMatrix result = matrix_of(result_view);
  const int64_t entries = result.rows * result.cols;
  if (entries == 0) return "";
  const Array a_array = as_operand(a_view, result.dtype);
  const Array b_array = as_operand(b_view, result.dtype);
  const ConstMatrix a = matrix_of(a_array.view());
  const ConstMatrix b = matrix_of(b_array.view());
  std::mt19937_64 random(1);

  if (const int64_t row = failing_row(a, b, result, random); row >= 0) {
    for (int64_t col = 0; col < result.cols; ++col) {
      if (auto fault = check_entry(a, b, result, row, col, overflow); !fault.empty()) return fault;
    }
  }
  const int64_t samples = greater<int64_t>(16, (int64_t{1} << 22) / (a.cols + 16));
  for (int64_t i = 0; i < lesser(samples, entries); ++i) {
    const int64_t number = samples >= entries ? i : static_cast<int64_t>(random() % entries);
    auto fault = check_entry(a, b, result, number / result.cols, number % result.cols, overflow);
    if (!fault.empty()) return fault;
  }
  return "";
}

std::string compare_products(const ConstView& a, const ConstView& b, const ConstView& first_view,
                             const ConstView& second_view) {
  const ConstMatrix first = matrix_of(first_view);
  const ConstMatrix second = matrix_of(second_view);
  const FloatBound bound(first.dtype, a.shape[1]);
  Array sizes;
  if (is_float(first.dtype)) sizes = matmul(magnitudes(a, first.dtype), magnitudes(b, first.dtype));
  for (int64_t row = 0; row < first.rows; ++row) {
    for (int64_t col = 0; col < first.cols; ++col) {
      const bool agree =
          is_float(first.dtype)
              ? bound.allows(entry<Real>(first, row, col) - entry<Real>(second, row, col),
                             2 * entry<Real>(matrix_of(sizes.view()), row, col), 2)
              : entry<uint64_t>(first, row, col) == entry<uint64_t>(second, row, col);
      if (agree) continue;
      return fmt::format("entry ({}, {}) is {} on one side and {} on the other", row, col,
                         io::format_element(first_view, row, col),
                         io::format_element(second_view, row, col));
    }
  }
  return "";
}

}  // namespace breakeven::measure
