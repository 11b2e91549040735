// Float products: our threads each give a block to OpenBLAS, which has no threads of its own.
#include <cblas.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <vector>

#include "backend/blas_layout.hpp"
#include "core/host_memory.hpp"
#include "core/threads.hpp"
#include "cpu/products.hpp"

extern "C" int blas_num_threads;
extern "C" int blas_cpu_number;

namespace breakeven::cpu {
namespace {

/// This copy of OpenBLAS is ours alone. As it loads, it would start a pool unless these are set.
[[gnu::constructor(101)]] void keep_openblas_serial() { blas_num_threads = blas_cpu_number = 1; }

/// Multiply-adds that repay a thread.
constexpr double grain = 1e5;

template <class Float>
struct Blas {
  static constexpr auto gemm = cblas_sgemm;
  static constexpr auto syrk = cblas_ssyrk;
  static constexpr auto gemv = cblas_sgemv;
  static constexpr auto dot = cblas_sdot;
};
template <>
struct Blas<double> {
  static constexpr auto gemm = cblas_dgemm;
  static constexpr auto syrk = cblas_dsyrk;
  static constexpr auto gemv = cblas_dgemv;
  static constexpr auto dot = cblas_ddot;
};

CBLAS_TRANSPOSE transposed_if(bool condition) { return condition ? CblasTrans : CblasNoTrans; }

/// The start of one of `parts` nearly equal stretches, on a multiple of the kernels' width.
int64_t start_of(int64_t part, int64_t parts, int64_t lines) {
  constexpr int64_t quantum = 16;
  return lesser(lines, ceil_div(lines, quantum) * part / parts * quantum);
}

/// `out` is one column, and `vector` one line.
template <class Float>
void matrix_by_vector(const ConstMatrix& lines, const ConstMatrix& vector, const Matrix& out,
                      Float beta) {
  const BlasLayout layout = BlasLayout::of(lines).value();
  const auto step = [](int64_t count, int64_t stride) { return count == 1 ? 1 : stride; };
  Blas<Float>::gemv(layout.row_major ? CblasRowMajor : CblasColMajor, CblasNoTrans, lines.rows,
                    lines.cols, 1, lines.at<Float>(0, 0), layout.leading, vector.at<Float>(0, 0),
                    step(vector.cols, vector.col_stride), beta, out.at<Float>(0, 0),
                    step(out.rows, out.row_stride));
}

/// On this thread. Of a block on the diagonal, only the upper triangle is written.
template <class Float>
void multiply_block(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out, Float beta,
                    bool is_diagonal) {
  if (a.rows == 0 || b.rows == 0) return;
  if (a.rows == 1 && b.rows == 1 && a.cols > 1) {
    // BLAS wants the lowest address, whichever way a vector runs.
    const auto lowest = [](const ConstMatrix& line) {
      return line.at<Float>(0, line.col_stride < 0 ? line.cols - 1 : 0);
    };
    Float& result = *out.at<Float>(0, 0);
    result = Blas<Float>::dot(a.cols, lowest(a), a.col_stride, lowest(b), b.col_stride) +
             (beta == 0 ? 0 : result);
    return;
  }
  if (b.rows == 1) return matrix_by_vector(a, b, out, beta);
  if (a.rows == 1) return matrix_by_vector(b, a, out.transposed(), beta);
  const BlasLayout a_layout = BlasLayout::of(a).value();
  const BlasLayout b_layout = BlasLayout::of(b).value();
  if (is_diagonal) {
    return Blas<Float>::syrk(CblasRowMajor, CblasUpper, transposed_if(!a_layout.row_major), a.rows,
                             a.cols, 1, a.at<Float>(0, 0), a_layout.leading, beta,
                             out.at<Float>(0, 0), out.row_stride);
  }
  // OpenBLAS sums a small product in one long chain, and a large one in parts, which errs less.
  const int64_t part = a.rows * b.rows * a.cols <= 1'000'000 ? 256 : a.cols;
  for (int64_t done = 0; done < a.cols; done += part) {
    Blas<Float>::gemm(CblasRowMajor, transposed_if(!a_layout.row_major),
                      transposed_if(b_layout.row_major), a.rows, b.rows,
                      lesser(part, a.cols - done), 1, a.at<Float>(0, done), a_layout.leading,
                      b.at<Float>(0, done), b_layout.leading, done == 0 ? beta : 1,
                      out.at<Float>(0, 0), out.row_stride);
  }
}

template <class Float>
struct SharedProduct {
  const ConstMatrix& a;
  const ConstMatrix& b;
  const Matrix& out;
  Float beta;
  bool is_triangle;

  void run() const {
    const double work = static_cast<double>(a.rows * a.cols) * static_cast<double>(b.rows);
    const int threads =
        lesser(a.rows, b.rows) == 1
            ? threads_for(static_cast<double>(a.bytes() + b.bytes()), 128 * kibibyte)
            : threads_for(work, grain);
    if (threads == 1) return multiply_block(a, b, out, beta, is_triangle);
    // Blocks of a small result would each read most of both operands.
    const double entries = static_cast<double>(a.rows) * static_cast<double>(b.rows);
    const int64_t k_parts = lesser<int64_t>(threads, a.cols / (16 * greater(a.rows, b.rows)));
    if (entries <= 4096.0 * threads && 2 * k_parts > threads)
      return split_k(static_cast<int>(k_parts));
    is_triangle ? share_triangle(threads) : share_result(threads);
  }

  void multiply_part(int64_t row, int64_t rows, int64_t col, int64_t cols) const {
    const int64_t top = start_of(row, rows, a.rows);
    const int64_t left = start_of(col, cols, b.rows);
    const int64_t height = start_of(row + 1, rows, a.rows) - top;
    const int64_t width = start_of(col + 1, cols, b.rows) - left;
    multiply_block(a.block(top, 0, height, a.cols), b.block(left, 0, width, b.cols),
                   out.block(top, left, height, width), beta, is_triangle && row == col);
  }

  /// In the grid whose blocks take least time, counting the lines that each must pack.
  void share_result(int threads) const {
    const auto cost = [&](int rows) {
      constexpr int64_t packing = 32;  // multiply-adds that copying an element takes
      const int64_t height = ceil_div(ceil_div(a.rows, 16), rows) * 16;
      const int64_t width = ceil_div(ceil_div(b.rows, 16), threads / rows) * 16;
      return height * width + packing * (height + width);
    };
    int rows = threads;
    for (int fewer = threads - 1; fewer >= 1; --fewer)
      rows = cost(fewer) < cost(rows) ? fewer : rows;
    const int cols = threads / rows;
    parallel_team(rows * cols,
                  [&](int member) { multiply_part(member / cols, rows, member % cols, cols); });
  }

  /// A grid of `side` x `side` has side^2 halves of a block to do, which must share out evenly.
  void share_triangle(int threads) const {
    int side = 2;
    while (side * side < 2 * threads || 7 * round_up(side * side, threads) > 8 * side * side)
      ++side;
    std::atomic<int> next = 0;
    parallel_team(threads, [&](int) {
      // The diagonal comes last, since its blocks are the smaller.
      for (int task = 0; (task = next++) < side * side;) {
        const int distance = side - 1 - task / side;
        if (const int row = task % side; row + distance < side)
          multiply_part(row, side, row + distance, side);
      }
    });
  }

  /// Each thread takes a stretch of the inner axis. The first works in `out` itself.
  void split_k(int k_parts) const {
    const int64_t pitch = round_up(out.rows * out.cols, 16);
    const Buffer memory = allocate_host_scratch((k_parts - 1) * pitch * sizeof(Float));
    const auto part = [&](int k_part) {
      return k_part == 0 ? out
                         : Matrix::dense(memory.get(), out.dtype, out.rows, out.cols)
                               .moved((k_part - 1) * pitch);
    };
    parallel_team(k_parts, [&](int k_part) {
      const int64_t first = a.cols * k_part / k_parts;
      const int64_t depth = a.cols * (k_part + 1) / k_parts - first;
      multiply_block(a.block(0, first, a.rows, depth), b.block(0, first, b.rows, depth),
                     part(k_part), k_part == 0 ? beta : 0, is_triangle);
    });
    parallel_ranges(out.rows, ceil_div(16 * kibibyte, k_parts * out.cols),
                    [&](auto first, auto last) {
                      for (int k_part = 1; k_part < k_parts; ++k_part) {
                        const Matrix addend = part(k_part);
                        for (int64_t row = first; row < last; ++row) {
                          for (int64_t col = is_triangle ? row : 0; col < out.cols; ++col)
                            out.at<Float>(row, 0)[col] += addend.at<Float>(row, 0)[col];
                        }
                      }
                    });
  }
};

}  // namespace

void multiply_by_blas(const DirectJob& job, bool accumulates, bool is_triangle) {
  visit_float(job.a.dtype, [&](auto tag) {
    using Float = BE_TYPE(tag);
    SharedProduct<Float>{job.a, job.b, job.epilogue.out, static_cast<Float>(accumulates ? 1 : 0),
                         is_triangle}
        .run();
  });
}

}  // namespace breakeven::cpu
