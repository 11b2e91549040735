#include "cuda/cublas.hpp"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include "backend/blas_layout.hpp"
#include "cuda/errata.hpp"
#include "cuda/requirements.hpp"

namespace breakeven::cuda {
namespace {

struct Library {
  using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int,
                                    int, const void*, const void*, cudaDataType, int, const void*,
                                    cudaDataType, int, const void*, void*, cudaDataType, int,
                                    cublasComputeType_t, cublasGemmAlgo_t);

  using BatchedGemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t,
                                           int, int, int, const void*, const void*, cudaDataType,
                                           int, long long, const void*, cudaDataType, int,
                                           long long, const void*, void*, cudaDataType, int,
                                           long long, int, cublasComputeType_t, cublasGemmAlgo_t);

  template <class Function>
  Function find(const char* name) const {
    void* symbol = dlsym(file, name);
    if (symbol == nullptr) throw DeviceError(fmt::format("libcublas.so.13 lacks {}", name));
    return reinterpret_cast<Function>(symbol);
  }

  void* file = open_toolkit_library("cuBLAS 13", "libcublas.so.13");
  decltype(&cublasCreate_v2) create = find<decltype(create)>("cublasCreate_v2");
  decltype(&cublasDestroy_v2) destroy = find<decltype(destroy)>("cublasDestroy_v2");
  decltype(&cublasSetStream_v2) set_stream = find<decltype(set_stream)>("cublasSetStream_v2");
  decltype(&cublasGetStatusString) describe = find<decltype(describe)>("cublasGetStatusString");
  decltype(&cublasSetPointerMode_v2) set_pointer_mode =
      find<decltype(set_pointer_mode)>("cublasSetPointerMode_v2");
  decltype(&cublasDotEx_64) dot = find<decltype(dot)>("cublasDotEx_64");
  GemmEx gemm = find<GemmEx>("cublasGemmEx");
  BatchedGemmEx batched_gemm = find<BatchedGemmEx>("cublasGemmStridedBatchedEx");
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

void check(cublasStatus_t status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED) {
    throw MemoryError(fmt::format("cuBLAS ran out of GPU memory while {}", doing));
  }
  throw DeviceError(fmt::format("cuBLAS failed while {}: {}", doing, library().describe(status)));
}

/// These variables can make cuBLAS round to TF32 or emulate. Its pedantic modes never do.
bool must_be_pedantic() {
  static const bool overridden = std::getenv("NVIDIA_TF32_OVERRIDE") != nullptr ||
                                 std::getenv("CUBLAS_EMULATE_SINGLE_PRECISION") != nullptr ||
                                 std::getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") != nullptr;
  return overridden;
}

template <class Scalar>
void gemm(cublasHandle_t handle, const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
          bool accumulate, const Batch& batch, cudaDataType operands, cudaDataType result,
          cublasComputeType_t compute) {
  const BlasLayout a_layout = BlasLayout::of(a).value();
  const BlasLayout b_layout = BlasLayout::of(b).value();
  const Scalar alpha = 1;
  const Scalar beta = accumulate ? 1 : 0;
  // cuBLAS is column-major, so it computes the transpose: b x a^T.
  const cublasOperation_t b_form = b_layout.row_major ? CUBLAS_OP_T : CUBLAS_OP_N;
  const cublasOperation_t a_form = a_layout.row_major ? CUBLAS_OP_N : CUBLAS_OP_T;
  const auto m = static_cast<int>(a.rows);
  const auto k = static_cast<int>(a.cols);
  const auto n = static_cast<int>(b.rows);
  const int leading = BlasLayout::of(out).value().leading;
  check(batch.count == 1
            ? library().gemm(handle, b_form, a_form, n, m, k, &alpha, b.data, operands,
                             b_layout.leading, a.data, operands, a_layout.leading, &beta, out.data,
                             result, leading, compute, CUBLAS_GEMM_DEFAULT)
            : library().batched_gemm(handle, b_form, a_form, n, m, k, &alpha, b.data, operands,
                                     b_layout.leading, batch.b_stride, a.data, operands,
                                     a_layout.leading, batch.a_stride, &beta, out.data, result,
                                     leading, batch.out_stride, static_cast<int>(batch.count),
                                     compute, CUBLAS_GEMM_DEFAULT),
        "multiplying");
}

/// Twice as fast as the same through gemm.
void dot(cublasHandle_t handle, const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  const cudaDataType type = a.dtype == DType::float32 ? CUDA_R_32F : CUDA_R_64F;
  check(library().set_pointer_mode(handle, CUBLAS_POINTER_MODE_DEVICE), "multiplying");
  const cublasStatus_t status = library().dot(handle, a.cols, a.data, type, a.col_stride, b.data,
                                              type, b.col_stride, out.data, type, type);
  check(library().set_pointer_mode(handle, CUBLAS_POINTER_MODE_HOST), "multiplying");
  check(status, "multiplying");
}

}  // namespace

Cublas::Cublas(cudaStream_t stream) {
  check(library().create(&handle_), "starting");
  check(library().set_stream(handle_, stream), "starting");
}

// NOLINTNEXTLINE(bugprone-exception-escape): the constructor has loaded the library
Cublas::~Cublas() { library().destroy(handle_); }

void Cublas::multiply(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
                      bool accumulate, const Batch& batch) {
  if (constexpr int64_t most = errata::most_accumulated_lines;
      accumulate && greater(a.rows, b.rows) > most && lesser(a.rows, b.rows) == 1) {
    for (int64_t row = 0; row < a.rows; row += most) {
      for (int64_t col = 0; col < b.rows; col += most)
        multiply(a.block(row, 0, most, a.cols), b.block(col, 0, most, b.cols),
                 out.block(row, col, most, most), true, batch);
    }
  } else if (a.dtype == DType::int8) {
    gemm<int32_t>(handle_, a, b, out, accumulate, batch, CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I);
  } else if (out.rows * out.cols * batch.count == 1 && a.cols > 1 && !accumulate) {
    dot(handle_, a, b, out);
  } else if (a.dtype == DType::float32) {
    gemm<float>(handle_, a, b, out, accumulate, batch, CUDA_R_32F, CUDA_R_32F,
                must_be_pedantic() ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F);
  } else {
    gemm<double>(handle_, a, b, out, accumulate, batch, CUDA_R_64F, CUDA_R_64F,
                 must_be_pedantic() ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F);
  }
}

}  // namespace breakeven::cuda
