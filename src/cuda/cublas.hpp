#pragma once

#include <cuda_runtime_api.h>

#include "backend/backend.hpp"
#include "core/matrix.hpp"

struct cublasContext;

namespace breakeven::cuda {

/// cuBLAS on one stream. It is loaded on first use, so that breakeven starts without it.
class Cublas {
 public:
  explicit Cublas(cudaStream_t stream);
  ~Cublas();
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;

  /// out = a x b^T for int8 to int32, float32 or float64. `out` is row-major.
  void multiply(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out, bool accumulate,
                const Batch& batch = {});

 private:
  cublasContext* handle_ = nullptr;
};

}  // namespace breakeven::cuda
