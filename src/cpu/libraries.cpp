// The products that oneDNN and OpenBLAS do for us.
#include <cblas.h>
#include <dnnl.h>
#include <fmt/format.h>

#include <numeric>
#include <vector>

#include "backend/blas_layout.hpp"
#include "core/seating.hpp"
#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"
#include "cpu/one_pass.hpp"

namespace breakeven::cpu {
namespace {

CBLAS_TRANSPOSE transposed_if(bool condition) { return condition ? CblasTrans : CblasNoTrans; }

/// Calls part(first, count) for stretches of `lines`, one on each of at most `threads`.
void share_lines(int64_t lines, int threads, int64_t quantum, const auto& part) {
  const int64_t most = round_up(ceil_div(lines, threads), quantum);
  parallel_team(static_cast<int>(ceil_div(lines, most)),
                [&](int member) { part(member * most, lesser(most, lines - member * most)); });
}

/// `out` is one column, and `vector` one line.
template <class Float, class Gemv>
void matrix_by_vector(Gemv gemv, const ConstMatrix& lines, const ConstMatrix& vector,
                      const Matrix& out, Float beta) {
  const BlasLayout layout = BlasLayout::of(lines).value();
  const auto step = [](int64_t count, int64_t stride) { return count == 1 ? 1 : stride; };
  // OpenBLAS keeps a matrix on one thread up to this size, though far less repays sharing.
  constexpr int64_t shared_by_library = 460'800;
  const int threads = lines.rows * lines.cols >= shared_by_library
                          ? 1
                          : threads_for(static_cast<double>(lines.bytes()), 128 * kibibyte);
  share_lines(lines.rows, threads, 32, [&](int64_t first, int64_t height) {
    gemv(layout.row_major ? CblasRowMajor : CblasColMajor, CblasNoTrans, height, lines.cols, 1,
         lines.at<Float>(first, 0), layout.leading, vector.at<Float>(0, 0),
         step(vector.cols, vector.col_stride), beta, out.at<Float>(first, 0),
         step(out.rows, out.row_stride));
  });
}

/// OpenBLAS keeps most dot products on one thread.
template <class Float, class Dot>
Float shared_dot(Dot dot, const ConstMatrix& a, const ConstMatrix& b) {
  const int threads = threads_for(static_cast<double>(a.bytes()), 64 * kibibyte);
  std::vector<Float> parts(threads);
  parallel_team(threads, [&](int member) {
    const int64_t first = a.cols * member / threads;
    const int64_t last = a.cols * (member + 1) / threads - 1;
    // BLAS wants the lowest address, whichever way a vector runs.
    const auto lowest = [&](const ConstMatrix& line) {
      return line.at<Float>(0, line.col_stride < 0 ? last : first);
    };
    parts[member] = dot(last + 1 - first, lowest(a), a.col_stride, lowest(b), b.col_stride);
  });
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0]);
}

/// Each thread takes a stretch of the inner axis. The first works in `out` itself.
template <class Float>
void in_slices(const auto& multiply, int slices, const ConstMatrix& a, const ConstMatrix& b,
               const Matrix& out, Float beta) {
  const int64_t pitch = round_up(out.rows * out.cols, 16);
  const Buffer memory = allocate_host_scratch((slices - 1) * pitch * sizeof(Float));
  const auto part = [&](int slice) {
    return slice == 0 ? out
                      : Matrix::dense(memory.get(), out.dtype, out.rows, out.cols)
                            .moved((slice - 1) * pitch);
  };
  parallel_team(slices, [&](int slice) {
    const int64_t first = a.cols * slice / slices;
    const int64_t depth = a.cols * (slice + 1) / slices - first;
    multiply(a.block(0, first, a.rows, depth), b.block(0, first, b.rows, depth), part(slice),
             slice == 0 ? beta : 0);
  });
  for (int slice = 1; slice < slices; ++slice) {
    const Matrix addend = part(slice);
    for (int64_t row = 0; row < out.rows; ++row) {
      for (int64_t col = 0; col < out.cols; ++col)
        out.at<Float>(row, 0)[col] += addend.at<Float>(row, 0)[col];
    }
  }
}

template <class Float, class Gemm, class Gemv, class Dot>
void blas_product(Gemm gemm, Gemv gemv, Dot dot, const ConstMatrix& a, const ConstMatrix& b,
                  const Matrix& out, Float beta) {
  if (a.rows == 1 && b.rows == 1 && a.cols > 1) {
    Float& result = *out.at<Float>(0, 0);
    result = shared_dot<Float>(dot, a, b) + (beta == 0 ? 0 : result);
    return;
  }
  if (b.rows == 1) return matrix_by_vector(gemv, a, b, out, beta);
  if (a.rows == 1) return matrix_by_vector(gemv, b, a, out.transposed(), beta);
  const BlasLayout a_layout = BlasLayout::of(a).value();
  const BlasLayout b_layout = BlasLayout::of(b).value();
  const auto multiply = [&](const ConstMatrix& x, const ConstMatrix& y, const Matrix& part,
                            Float kept) {
    gemm(CblasRowMajor, transposed_if(!a_layout.row_major), transposed_if(b_layout.row_major),
         x.rows, y.rows, x.cols, 1, x.at<Float>(0, 0), a_layout.leading, y.at<Float>(0, 0),
         b_layout.leading, kept, part.at<Float>(0, 0), part.row_stride);
  };
  const double work = static_cast<double>(a.rows * a.cols) * static_cast<double>(b.rows);
  // OpenBLAS shares out only the result, which may be too small for that.
  const int64_t longer = greater(a.rows, b.rows);
  if (const int slices = threads_for(work, 5e4);
      slices > 1 && longer <= 64 && a.cols >= 16 * longer * slices)
    return in_slices<Float>(multiply, slices, a, b, out, beta);
  // With AVX-512, OpenBLAS keeps a product on one thread up to this size.
  constexpr double shared_by_library = 1e6;
  const int threads = work > shared_by_library ? 1 : threads_for(work, 1e5);
  if (a.rows >= b.rows) {
    return share_lines(a.rows, threads, 8, [&](int64_t first, int64_t count) {
      multiply(a.block(first, 0, count, a.cols), b, out.block(first, 0, count, out.cols), beta);
    });
  }
  share_lines(b.rows, threads, 16, [&](int64_t first, int64_t count) {
    multiply(a, b.block(first, 0, count, b.cols), out.block(0, first, out.rows, count), beta);
  });
}

/// The libraries share a product among threads from about this size.
void prepare_threads(const ConstMatrix& a, const ConstMatrix& b) {
  if (a.rows * a.cols >= 400'000 / b.rows) seat_threads();
}

}  // namespace

void multiply_native(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out, bool accumulate,
                     Method method) {
  if (method != Method::native && !accumulate && suits_one_pass(a, out))
    return multiply_in_one_pass(a, b, out);
  const ThreadLimit limit(thread_count());
  prepare_threads(a, b);
  if (out.dtype == DType::float32) {
    blas_product<float>(cblas_sgemm, cblas_sgemv, cblas_sdot, a, b, out, accumulate ? 1 : 0);
  } else {
    blas_product<double>(cblas_dgemm, cblas_dgemv, cblas_ddot, a, b, out, accumulate ? 1 : 0);
  }
}

void multiply_planes(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  if (isa().matrix == MatrixIsa::none) return multiply_planes_by_pairs(a, b, out);
  const ThreadLimit limit(thread_count());
  prepare_threads(a, b);
  const int32_t no_offset = 0;
  // This entry point is exact. oneDNN's matmul primitive rounds sums above 2^24.
  const dnnl_status_t status = dnnl_gemm_s8s8s32(
      'N', 'T', 'F', a.rows, b.rows, a.cols, 1, a.at<int8_t>(0, 0), a.row_stride, 0,
      b.at<int8_t>(0, 0), b.row_stride, 0, 0, out.at<int32_t>(0, 0), out.row_stride, &no_offset);
  if (status == dnnl_out_of_memory) throw MemoryError("oneDNN is out of host memory");
  if (status != dnnl_success) {
    throw DeviceError(fmt::format("oneDNN failed with status {}", static_cast<int>(status)));
  }
}

}  // namespace breakeven::cpu
