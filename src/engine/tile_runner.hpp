#pragma once

#include "backend/backend.hpp"
#include "plan/product_plan.hpp"

namespace breakeven {

/// A dense matrix of `dtype` at `memory`, which runs through memory the way `model` does.
Matrix dense_like(const ConstMatrix& model, void* memory, DType dtype);

/// `count` matrices, `stride` elements apart.
template <class Void>
BasicView<Void> stack_of(const BasicMatrix<Void>& first, int64_t count, int64_t stride,
                         Location location) {
  return {first.data,
          first.dtype,
          {count, first.rows, first.cols},
          {stride, first.row_stride, first.col_stride},
          location};
}

inline void copy(Backend& backend, const ConstMatrix& from, const Matrix& to) {
  backend.copy(from.view(backend.location()), to.view(backend.location()));
}

/// Owns a plan's scratch memory and takes one tile at a time through the plan's steps.
class TileRunner {
 public:
  /// Throws MemoryError.
  TileRunner(Backend& backend, const ProductPlan& plan, const ProductTask& task);

  Accumulator* carry() const { return carry_; }

  /// Splits or casts both tiles, and tells whether their values lie within the plan's ranges.
  bool prepare_verified(const ConstMatrix& a, const ConstMatrix& b);

  /// Returns the kernel that ran: the plan's, unless this is a ragged tile that it cannot take.
  const ProductKernel& run(const ConstMatrix& a, const ConstMatrix& b, const Epilogue& epilogue,
                           const Batch& batch);

 private:
  /// One operand's scratch, which keeps the last tile that was put there.
  struct Operand {
    void* memory = nullptr;
    Accumulator* offset_terms = nullptr;
    ConstMatrix holds;
    Planes planes;

    bool needs(const ConstMatrix& tile);
  };

  const Range& range_in(const Operand& operand) const {
    return &operand == &a_ ? plan_.a_range : plan_.b_range;
  }
  const ProductKernel& multiply(const MultiplyJob& job);
  /// Replaces a tile, and its step through a stack of `count`, by those of a copy if it needs one.
  void cast_for_blas(Operand& operand, ConstMatrix& tile, int64_t& stride, int64_t count,
                     bool verifies = false);
  const ProductKernel& run_blas(MultiplyJob& job);
  void split(Operand& operand, const ConstMatrix& tile, const LineScales& scales,
             bool verifies = false);
  const ProductKernel& run_planes(MultiplyJob& job);

  Backend& backend_;
  const ProductPlan& plan_;
  const ProductTask& task_;
  Buffer memory_;
  Operand a_;
  Operand b_;
  void* products_ = nullptr;
  Accumulator* carry_ = nullptr;
};

}  // namespace breakeven
