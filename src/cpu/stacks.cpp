// Stacks of small products: each thread takes whole matrices.
#include <cstring>

#include "cpu/deliver.hpp"
#include "cpu/products.hpp"

namespace breakeven::cpu {
namespace {

/// The least of the signed sums that may be stored, and how far the greatest is from it.
template <class Sum>
std::array<Sum, 2> fitting_sums(const Epilogue& epilogue) {
  auto [low, high] = range_of(dtype_of<std::make_signed_t<Sum>>());
  if (epilogue.checked) {
    low = greater<Int128>(low, epilogue.limits.low);
    high = lesser<Int128>(high, epilogue.limits.high);
  }
  return {static_cast<Sum>(low), static_cast<Sum>(high - low)};
}

/// A sum of bools need only differ from zero. Testing each would compile to a branch.
template <class Sum>
constexpr auto add_product = []<class Element>(Sum& sum, Element x, Element y) {
  if constexpr (std::is_same_v<Element, Bool>) {
    sum += static_cast<Sum>(x.byte) * y.byte;
  } else {
    sum += static_cast<Sum>(x) * static_cast<Sum>(y);
  }
};

/// Calls store(matrix, row, col, sum) with each dot product.
template <class Element, class Sum>
void tiny_loop(const MultiplyJob& job, int64_t first, int64_t last, const auto& add_term,
               const auto& given_store) {
  const auto multiply = [&, a = job.a, b = job.b, batch = job.batch](auto depth, auto a_step,
                                                                     auto b_step) {
    // Copies stay in registers, whatever the stores might alias.
    const auto store = given_store;
    for (int64_t matrix = first; matrix < last; ++matrix) {
      for (int64_t row = 0; row < a.rows; ++row) {
        const Element* x = a.at<Element>(row, 0) + matrix * batch.a_stride;
        for (int64_t col = 0; col < b.rows; ++col) {
          const Element* y = b.at<Element>(col, 0) + matrix * batch.b_stride;
          Sum sum = 0;
          for (int64_t p = 0; p < depth; ++p) add_term(sum, x[p * a_step], y[p * b_step]);
          store(matrix, row, col, sum);
        }
      }
    }
  };
  const int64_t depth = job.a.cols;
  if constexpr (std::is_unsigned_v<Sum>) {
    constexpr std::integral_constant<int, 1> one;
    if (depth >= 16 && job.a.col_stride == 1 && job.b.col_stride == 1)
      return vectorized([&] { multiply(depth, one, one); });
  }
  const auto with_depth = [&](auto known) { multiply(known, job.a.col_stride, job.b.col_stride); };
  if (depth == 2) return with_depth(std::integral_constant<int, 2>());
  if (depth == 3) return with_depth(std::integral_constant<int, 3>());
  depth == 4 ? with_depth(std::integral_constant<int, 4>()) : with_depth(depth);
}

/// The same where a row of the result fits a vector or two. Only rows that are strided, or hold
/// an overflow, go through `store`.
template <class Element, class Sum, int VectorBytes>
void narrow_loop(const DirectJob job, const Batch batch, int64_t first, int64_t last,
                 const auto& store) {
  using Signed = std::make_signed_t<Sum>;
  using Row = Sum[narrow_cols];
  const auto& [a, b, words, epilogue] = job;
  const auto cols = static_cast<int>(b.rows);
  const std::array<Sum, 2> fitting = fitting_sums<Sum>(epilogue);
  // As a plain array, the sums would pass through memory for each term.
  using Vector [[gnu::vector_size(VectorBytes), gnu::may_alias]] = Sum;
  alignas(64) Row dense[narrow_depth] = {};
  for (int64_t matrix = first; matrix < last; ++matrix) {
    for (int64_t p = 0; p < a.cols; ++p) {
      const Element* y = b.at<Element>(0, p) + matrix * batch.b_stride;
      if (b.row_stride == 1) {
#pragma omp simd
        for (int col = 0; col < narrow_cols; ++col) {
          if (col < cols) dense[p][col] = static_cast<Sum>(value_of(y[col]));
        }
      } else {
        for (int col = 0; col < cols; ++col)
          dense[p][col] = static_cast<Sum>(value_of(y[col * b.row_stride]));
      }
    }
    for (int64_t row = 0; row < a.rows; ++row) {
      const Element* x = a.at<Element>(row, 0) + matrix * batch.a_stride;
      Vector vectors[sizeof(Row) / VectorBytes] = {};
      for (int64_t p = 0; p < a.cols; ++p) {
        const auto factor = static_cast<Sum>(value_of(x[p * a.col_stride]));
        for (auto* terms = reinterpret_cast<const Vector*>(dense[p]); Vector& vector : vectors)
          vector += factor * *terms++;
      }
      alignas(64) Row sums;
      std::memcpy(sums, vectors, sizeof sums);
      Sum misfits = 0;
      if (epilogue.checked) {
#pragma omp simd reduction(| : misfits)
        for (int col = 0; col < narrow_cols; ++col)
          misfits |= sums[col] - fitting[0] > fitting[1] ? 1 : 0;
      }
      if (misfits != 0 || epilogue.out.col_stride != 1) {
        for (int col = 0; col < cols; ++col)
          store(matrix, row, col, static_cast<Signed>(sums[col]));
        continue;
      }
      Element* target = epilogue.out.at<Element>(row, 0) + matrix * batch.out_stride;
#pragma omp simd
      for (int col = 0; col < narrow_cols; ++col) {
        if (col < cols) target[col] = cast_element<Element>(static_cast<Signed>(sums[col]));
      }
    }
  }
}

/// Calls multiply(tag, store), and returns the first entry that overflowed.
int64_t with_checked_store(const MultiplyJob& job, const auto& multiply) {
  int64_t first_overflow = no_overflow;
  visit_integer(job.a.dtype, [&](auto tag) {
    using Element = BE_TYPE(tag);
    const auto [low, span] = fitting_sums<uint64_t>(job.epilogue);
    multiply(tag, [&, low = low, span = span, out = job.out(), stride = job.batch.out_stride](
                      int64_t matrix, int64_t row, int64_t col, uint64_t sum) {
      if (sum - low > span) [[unlikely]]
        first_overflow = lesser(
            first_overflow, job.epilogue.numbering.at(row, col) + matrix * job.batch.number_step);
      out.at<Element>(row, col)[matrix * stride] = cast_element<Element>(sum);
    });
  });
  return first_overflow;
}

}  // namespace

int64_t multiply_tiny(const MultiplyJob& job, int64_t first, int64_t last) {
  if (!is_float(job.a.dtype)) {
    return with_checked_store(job, [&](auto tag, const auto& store) {
      tiny_loop<BE_TYPE(tag), uint64_t>(job, first, last, add_product<uint64_t>, store);
    });
  }
  visit_float(job.a.dtype, [&](auto tag) {
    using Float = BE_TYPE(tag);
    tiny_loop<Float, Float>(job, first, last, add_product<Float>,
                            [out = job.out(), stride = job.batch.out_stride](
                                int64_t matrix, int64_t row, int64_t col, Float sum) {
                              out.at<Float>(row, col)[matrix * stride] = sum;
                            });
  });
  return no_overflow;
}

int64_t multiply_flagged(const MultiplyJob& job, int64_t first, int64_t last) {
  constexpr int64_t together = 64;  // are done again where one of them leaves a word
  int64_t lowest = no_overflow;
  for (; first < last; first += together) {
    const int64_t end = lesser(first + together, last);
    bool leaves_a_word = false;
    const auto add_term = [&](int64_t& sum, auto x, auto y) {
      int64_t term = 0;
      if (__builtin_mul_overflow(value_of(x), value_of(y), &term) ||
          __builtin_add_overflow(sum, term, &sum)) [[unlikely]]
        leaves_a_word = true;
    };
    const int64_t overflow = with_checked_store(job, [&](auto tag, const auto& store) {
      tiny_loop<BE_TYPE(tag), int64_t>(job, first, end, add_term, store);
    });
    if (!leaves_a_word) lowest = lesser(lowest, overflow);
    for (int64_t i = first; i < end && leaves_a_word; ++i)
      lowest =
          lesser(lowest, run_tiles(job.batch.job(job, i), {dot_tile, max_dot_lines, infinity}));
  }
  return lowest;
}

int64_t multiply_narrow(const MultiplyJob& job, int64_t first, int64_t last) {
  return with_checked_store(job, [&](auto tag, const auto& store) {
    using Element = BE_TYPE(tag);
    vectorized([&](auto bytes) {
      job.words == 0 ? narrow_loop<Element, uint32_t, bytes()>(job, job.batch, first, last, store)
                     : narrow_loop<Element, uint64_t, bytes()>(job, job.batch, first, last, store);
    });
  });
}

}  // namespace breakeven::cpu
