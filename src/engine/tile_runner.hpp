#pragma once

#include "plan/product_plan.hpp"

namespace breakeven {

/// A dense matrix of `dtype` at `memory`, which runs through memory the way `model` does.
Matrix dense_like(const ConstMatrix& model, void* memory, DType dtype);

inline void copy(Backend& backend, const ConstMatrix& from, const Matrix& to) {
  backend.copy(from.view(backend.location()), to.view(backend.location()));
}

/// Owns a plan's scratch memory and takes one tile at a time through the plan's steps.
class TileRunner {
 public:
  /// Throws MemoryError.
  TileRunner(Backend& backend, const ProductPlan& plan, Padding padding);

  Accumulator* carry() const { return carry_; }

  /// Splits or casts both tiles, and tells whether their values lie within the plan's ranges.
  bool prepare_verified(const ConstMatrix& a, const ConstMatrix& b);

  void run(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink, bool is_triangle);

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
  ConstMatrix for_blas(Operand& operand, const ConstMatrix& tile, DType dtype,
                       bool verifies = false);
  void run_blas(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink, bool is_triangle);
  void split(Operand& operand, const ConstMatrix& tile, const LineScales& scales,
             bool verifies = false);
  void run_planes(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink);

  Backend& backend_;
  const ProductPlan& plan_;
  Padding padding_;
  Buffer memory_;
  Operand a_;
  Operand b_;
  void* products_ = nullptr;
  Accumulator* carry_ = nullptr;
};

}  // namespace breakeven
