// Stacks of small products: each thread takes whole matrices.
#include <cstring>

#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/flagged_sum.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

/// Up to this many multiply-adds, a plain loop is done before a kernel has packed its operands.
constexpr int64_t tiny_work = 600;

int64_t work_of(const ConstMatrix& a, const ConstMatrix& b) { return a.rows * a.cols * b.rows; }

void share(const Batch& batch, int64_t work, const auto& multiply) {
  // Only larger matrices fill vectors.
  const int64_t grain = ceil_div(16'000, lesser(work, tiny_work + work / 8) + 20);
  // With few matrices to share, each may still use all the threads.
  batch.count < thread_count() / 2 ? multiply(0, batch.count)
                                   : parallel_ranges(batch.count, grain, multiply);
}

/// Calls store(matrix, row, col, sum) with each dot product.
template <class Element, class Sum>
void multiply_tiny(const ConstMatrix a, const ConstMatrix b, const Batch batch, int64_t first,
                   int64_t last, const auto& store) {
  // A sum of bools need only differ from zero. Testing each would compile to a branch.
  const auto factor = [](Element element) {
    if constexpr (std::is_same_v<Element, Bool>) {
      return static_cast<Sum>(element.byte);
    } else {
      return static_cast<Sum>(element);
    }
  };
  const auto multiply = [&](auto depth, auto a_step, auto b_step) {
    for (int64_t matrix = first; matrix < last; ++matrix) {
      for (int64_t row = 0; row < a.rows; ++row) {
        const Element* x = a.at<Element>(row, 0) + matrix * batch.a_stride;
        for (int64_t col = 0; col < b.rows; ++col) {
          const Element* y = b.at<Element>(col, 0) + matrix * batch.b_stride;
          Sum sum = 0;
          for (int64_t p = 0; p < depth; ++p) sum += factor(x[p * a_step]) * factor(y[p * b_step]);
          store(matrix, row, col, sum);
        }
      }
    }
  };
  if constexpr (std::is_integral_v<Sum>) {
    constexpr std::integral_constant<int, 1> one;
    if (a.cols >= 16 && a.col_stride == 1 && b.col_stride == 1)
      return vectorized([&] { multiply(a.cols, one, one); });
  }
  const auto with_depth = [&](auto depth) { multiply(depth, a.col_stride, b.col_stride); };
  if (a.cols == 2) return with_depth(std::integral_constant<int, 2>());
  if (a.cols == 3) return with_depth(std::integral_constant<int, 3>());
  a.cols == 4 ? with_depth(std::integral_constant<int, 4>()) : with_depth(a.cols);
}

constexpr int narrow_cols = 16;
constexpr int narrow_depth = 64;

/// The same where a row of the result fits a vector or two. Only rows that are strided, or hold
/// an overflow, go through `store`.
template <class Element, class Sum, int VectorBytes>
void multiply_narrow(const DirectJob job, const Batch batch, int64_t first, int64_t last,
                     const auto& store) {
  using Signed = std::make_signed_t<Sum>;
  using Row = Sum[narrow_cols];
  const auto& [a, b, words, sink] = job;
  const auto cols = static_cast<int>(b.rows);
  const Range whole = range_of(dtype_of<Signed>());
  const auto low = static_cast<Sum>(greater<Int128>(whole.low, sink.limits.low));
  const auto high = static_cast<Sum>(lesser<Int128>(whole.high, sink.limits.high));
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
      if (sink.checked) {
#pragma omp simd reduction(| : misfits)
        for (int col = 0; col < narrow_cols; ++col) misfits |= sums[col] - low > high - low ? 1 : 0;
      }
      if (misfits != 0 || sink.out.col_stride != 1) {
        for (int col = 0; col < cols; ++col)
          store(matrix, row, col, static_cast<Signed>(sums[col]));
        continue;
      }
      Element* target = sink.out.at<Element>(row, 0) + matrix * batch.out_stride;
#pragma omp simd
      for (int col = 0; col < narrow_cols; ++col) {
        if (col < cols) target[col] = cast_element<Element>(static_cast<Signed>(sums[col]));
      }
    }
  }
}

bool is_narrow(const DirectJob& job) {
  return job.b.rows > 4 && job.b.rows <= narrow_cols && job.a.cols <= narrow_depth;
}

/// Calls store as multiply_tiny does. False where a sum of this matrix leaves a word.
template <class Element>
bool multiply_flagged(const ConstMatrix a, const ConstMatrix b, int64_t matrix, const auto& store) {
  for (int64_t row = 0; row < a.rows; ++row) {
    for (int64_t col = 0; col < b.rows; ++col) {
      const auto [sum, terms] = FlaggedSum::of(a.at<Element>(row, 0), a.col_stride,
                                               b.at<Element>(col, 0), b.col_stride, a.cols);
      if (terms < a.cols) return false;
      store(matrix, row, col, sum);
    }
  }
  return true;
}

template <class Element>
int64_t multiply_tiny_integers(const DirectJob& job, const Batch batch, int64_t first,
                               int64_t last) {
  const Sink sink = job.sink;
  int64_t first_overflow = no_overflow;
  const auto multiply = [&](const auto& store) {
    if (job.words > 1) {
      for (int64_t matrix = first; matrix < last; ++matrix) {
        if (!multiply_flagged<Element>(job.a.moved(matrix * batch.a_stride),
                                       job.b.moved(matrix * batch.b_stride), matrix, store))
          first_overflow = lesser(first_overflow, multiply_direct(batch.job(job, matrix)));
      }
      return;
    }
    if (!is_narrow(job))
      return multiply_tiny<Element, uint64_t>(job.a, job.b, batch, first, last, store);
    vectorized([&](auto bytes) {
      job.words == 0 ? multiply_narrow<Element, uint32_t, bytes()>(job, batch, first, last, store)
                     : multiply_narrow<Element, uint64_t, bytes()>(job, batch, first, last, store);
    });
  };
  multiply([&first_overflow, sink, batch](int64_t matrix, int64_t row, int64_t col, uint64_t sum) {
    if (sink.checked && !Wide<1>{{sum}}.is_within(sink.limits.low, sink.limits.high)) {
      first_overflow =
          lesser(first_overflow, sink.numbering.at(row, col) + matrix * batch.number_step);
    }
    sink.out.at<Element>(row, col)[matrix * batch.out_stride] = cast_element<Element>(sum);
  });
  return first_overflow;
}

}  // namespace

bool takes_flagged_sums(const ConstMatrix& a, const ConstMatrix& b, DType result) {
  // The shortest sums have unrolled loops, which repay the scan.
  return a.dtype == result && b.dtype == result && a.cols > 4 &&
         (b.rows == 1 ? a.is_row_major() || work_of(a, b) <= tiny_work
                      : b.rows <= 4 && work_of(a, b) <= tiny_work);
}

int64_t multiply_direct_batch(const DirectJob& job, const Batch& batch) {
  const int64_t work = work_of(job.a, job.b);
  const bool is_tiny = (work <= tiny_work || is_narrow(job) ||
                        (job.b.rows == 1 && job.a.cols < 32 && job.a.is_row_major())) &&
                       job.words <= 1 && job.a.dtype == job.b.dtype &&
                       job.a.dtype == job.sink.out.dtype;
  FirstOverflow overflow;
  share(batch, work, [&](int64_t first, int64_t last) {
    if (is_tiny || (job.words > 1 && takes_flagged_sums(job.a, job.b, job.sink.out.dtype)))
      return overflow.report(visit_integer(job.a.dtype, [&](auto tag) {
        return multiply_tiny_integers<BE_TYPE(tag)>(job, batch, first, last);
      }));
    for (int64_t matrix = first; matrix < last; ++matrix)
      overflow.report(multiply_direct(batch.job(job, matrix)));
  });
  return overflow.lowest();
}

void multiply_native_batch(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
                           const Batch& batch, Method method) {
  const int64_t work = work_of(a, b);
  share(batch, work, [&](int64_t first, int64_t last) {
    if (work <= tiny_float_work) {
      return visit_float(out.dtype, [&](auto tag) {
        using Float = BE_TYPE(tag);
        multiply_tiny<Float, Float>(
            a, b, batch, first, last,
            [out, stride = batch.out_stride](int64_t matrix, int64_t row, int64_t col, Float sum) {
              out.at<Float>(row, col)[matrix * stride] = sum;
            });
      });
    }
    for (int64_t i = first; i < last; ++i) {
      const ConstMatrix lines = a.moved(i * batch.a_stride);
      const Matrix result = out.moved(i * batch.out_stride);
      batch.is_triangle
          ? multiply_triangle(lines, result, false, method)
          : multiply_native(lines, b.moved(i * batch.b_stride), result, false, method);
    }
  });
}

}  // namespace breakeven::cpu
