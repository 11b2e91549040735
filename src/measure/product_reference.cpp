#include <fmt/format.h>

#include <cmath>
#include <mutex>
#include <random>
#include <set>

#include "core/host_copy.hpp"
#include "core/matrix.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "measure/reference.hpp"
#include "numeric/wide.hpp"
#include "ops/arrays.hpp"
#include "ops/overflow.hpp"

namespace breakeven::measure {
namespace {

using Real = long double;

template <class Number>
Number entry(const ConstMatrix& matrix, int64_t row, int64_t col) {
  return load_as<Number>(matrix.data, matrix.dtype,
                         row * matrix.row_stride + col * matrix.col_stride);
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
Array cast_for(const ConstView& operand, DType result) {
  return !is_float(result) || operand.dtype == result ? Array() : cast(operand, result);
}

/// A float vector comes with one of ones that meets magnitudes, and so gives the rows' sums of
/// |A||B|.
struct FloatProbe {
  using Number = Real;
  Real value = 0;
  Real size = 0;

  static FloatProbe draw(std::mt19937_64& random) { return {random() % 2 == 0 ? 1.0L : -1.0L, 1}; }
  void add(Real factor, const FloatProbe& other) {
    value += factor * other.value;
    size += std::abs(factor) * other.size;
  }
};

/// Modulo a power of two, each vector misses an error with a chance of at most a half.
struct IntegerProbe {
  using Number = uint64_t;
  std::array<uint64_t, 12> values{};

  static IntegerProbe draw(std::mt19937_64& random) {
    IntegerProbe probe;
    std::ranges::generate(probe.values, std::ref(random));
    return probe;
  }
  void add(uint64_t factor, const IntegerProbe& other) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += factor * other.values[i];
  }
};

template <class Probe>
std::vector<Probe> times(const ConstMatrix& matrix, const std::vector<Probe>& probes) {
  std::vector<Probe> product(matrix.rows);
  parallel_ranges(matrix.rows, 16, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      Probe sum;
      for (int64_t col = 0; col < matrix.cols; ++col)
        sum.add(entry<typename Probe::Number>(matrix, row, col), probes[col]);
      product[row] = sum;
    }
  });
  return product;
}

template <class Probe>
class ProductReference final : public Reference {
 public:
  ProductReference(const ConstView& a, const ConstView& b, DType dtype)
      : casts_{cast_for(a, dtype), cast_for(b, dtype)},
        a_(matrix_of(casts_[0].shape().empty() ? a : casts_[0])),
        b_(matrix_of(casts_[1].shape().empty() ? b : casts_[1])),
        probes_(b_.cols) {
    std::ranges::generate(probes_, [&] { return Probe::draw(random_); });
    expected_ = times(a_, times(b_, probes_));
  }

  std::string check(const ConstView& result) override {
    if (element_count(result.shape) == 0) return "";
    const bool has_witness = !witness_.shape().empty();
    if (has_witness && !is_real) return differences(result, witness_);
    Faults faults;
    for (const int64_t number :
         has_witness ? far_from_witness(matrix_of(result)) : suspects(matrix_of(result))) {
      const Dims index = unravel(number, result.shape);
      if (const auto truth = truth_if_wrong(matrix_of(result), index[0], index[1]))
        faults.add(result, index, *truth);
      if (faults.is_full()) break;
    }
    if (faults.text().empty() && !has_witness) {
      witness_ = Array(result.shape, result.dtype);
      host_copy(result, witness_);
    }
    return faults.text();
  }

 private:
  static constexpr bool is_real = std::is_same_v<Probe, FloatProbe>;

  /// A sample of entries, and the first row that fails Freivalds's test.
  std::set<int64_t> suspects(const ConstMatrix& result) {
    std::set<int64_t> numbers;
    const int64_t entries = result.rows * result.cols;
    const int64_t samples = std::clamp<int64_t>((int64_t{1} << 21) / (a_.cols + 1), 16, 4096);
    for (int64_t i = 0; i < lesser(samples, entries); ++i) {
      numbers.insert(samples >= entries ? i : static_cast<int64_t>(random_() % entries));
    }
    if (result.dtype == DType::boolean) return numbers;
    const std::vector<Probe> found = times(result, probes_);
    const auto agrees = [&](const Probe& x, const Probe& y) {
      if constexpr (is_real) {
        return FloatBound(result.dtype, a_.cols + 1).allows(x.value - y.value, y.size, b_.cols);
      } else {
        const int unused_bits = 64 - 8 * size_of(result.dtype);
        return std::ranges::equal(x.values, y.values, [&](uint64_t p, uint64_t q) {
          return (p - q) << unused_bits == 0;
        });
      }
    };
    const int64_t row = std::ranges::mismatch(found, expected_, agrees).in1 - found.begin();
    for (int64_t col = 0; row < result.rows && col < result.cols; ++col)
      numbers.insert(row * result.cols + col);
    return numbers;
  }

  std::set<int64_t> far_from_witness(const ConstMatrix& result) const {
    const ConstMatrix witness = matrix_of(witness_.view());
    const FloatBound bound(result.dtype, a_.cols);
    const auto is_near = [&](int64_t row, int64_t col) {
      const auto known = entry<double>(witness, row, col);
      const double difference = entry<double>(result, row, col) - known;
      if (bound.allows(difference, std::abs(known), 2)) return true;
      // The first few terms of |A||B| nearly always show that the difference is allowed.
      Real size = 0;
      for (int64_t p = 0; p < a_.cols && !bound.allows(difference, 2 * size, 2); ++p) {
        size += std::abs(entry<Real>(a_, row, p) * entry<Real>(b_, p, col));
      }
      return bound.allows(difference, 2 * size, 2);
    };
    std::set<int64_t> numbers;
    std::mutex mutex;
    parallel_ranges(result.rows, 16, [&](int64_t first, int64_t last) {
      int found = 0;
      for (int64_t row = first; row < last && found < Faults::shown; ++row) {
        for (int64_t col = 0; col < result.cols && found < Faults::shown; ++col) {
          if (is_near(row, col)) continue;
          const std::scoped_lock lock(mutex);
          numbers.insert(row * result.cols + col);
          ++found;
        }
      }
    });
    return numbers;
  }

  std::optional<std::string> truth_if_wrong(const ConstMatrix& result, int64_t row,
                                            int64_t col) const {
    if (is_real) {
      Real sum = 0;
      Real size = 0;
      for (int64_t p = 0; p < a_.cols; ++p) {
        const Real term = entry<Real>(a_, row, p) * entry<Real>(b_, p, col);
        sum += term;
        size += std::abs(term);
      }
      if (FloatBound(result.dtype, a_.cols).allows(entry<Real>(result, row, col) - sum, size))
        return std::nullopt;
      return fmt::format("{}", static_cast<double>(sum));
    }
    const Accumulator sum = exact_dot(a_.block(row, 0, 1, a_.cols).view({}),
                                      b_.transposed().block(col, 0, 1, a_.cols).view({}));
    const uint64_t expected =
        result.dtype == DType::boolean ? static_cast<uint64_t>(sum != Accumulator{}) : sum.word[0];
    if ((entry<uint64_t>(result, row, col) - expected) << (64 - 8 * size_of(result.dtype)) == 0)
      return std::nullopt;
    return to_string(sum);
  }

  std::array<Array, 2> casts_;
  ConstMatrix a_;
  ConstMatrix b_;
  std::mt19937_64 random_{1};
  std::vector<Probe> probes_;
  std::vector<Probe> expected_;
  Array witness_;
};

}  // namespace

std::unique_ptr<Reference> product_reference(const Call& call) {
  const ConstView& a = call.arrays[0];
  const ConstView& b = call.arrays[1];
  const DType dtype = call.result().dtype;
  if (a.shape.size() != 2 || b.shape.size() != 2) {
    throw ValueError("matmul: only two matrices can be compared, not vectors or stacks");
  }
  if (is_float(dtype)) return std::make_unique<ProductReference<FloatProbe>>(a, b, dtype);
  return std::make_unique<ProductReference<IntegerProbe>>(a, b, dtype);
}

}  // namespace breakeven::measure
