#include "engine/tile_runner.hpp"

#include <utility>

#include "backend/blas_layout.hpp"

namespace breakeven {

Matrix dense_like(const ConstMatrix& model, void* memory, DType dtype) {
  if (model.is_row_major()) return Matrix::dense(memory, dtype, model.rows, model.cols);
  return Matrix::dense(memory, dtype, model.cols, model.rows).transposed();
}

TileRunner::TileRunner(Backend& backend, const ProductPlan& plan, Padding padding)
    : backend_(backend), plan_(plan), padding_(padding) {
  const Scratch& scratch = plan.scratch;
  if (scratch.total() == 0) return;
  constexpr int64_t alignment = 256;
  memory_ = backend.allocate(scratch.total() + 4 * alignment);
  int64_t used = 0;
  const auto carve = [&](int64_t bytes) -> void* {
    if (bytes == 0) return nullptr;
    return static_cast<char*>(memory_.get()) +
           std::exchange(used, round_up(used + bytes, alignment));
  };
  a_.memory = carve(scratch.a);
  b_.memory = carve(scratch.b);
  products_ = carve(scratch.products);
  carry_ = static_cast<Accumulator*>(carve(scratch.carry));
  a_.offset_terms = static_cast<Accumulator*>(carve(scratch.offset_terms));
  if (a_.offset_terms != nullptr) b_.offset_terms = a_.offset_terms + plan.tile.m;
}

bool TileRunner::Operand::needs(const ConstMatrix& tile) {
  const ConstMatrix held = std::exchange(holds, tile);
  return held.data != tile.data || held.rows != tile.rows || held.cols != tile.cols;
}

void TileRunner::run(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink,
                     bool is_triangle) {
  if (plan_.scheme == Scheme::direct) {
    backend_.multiply_direct({a, b, plan_.words, sink});
  } else if (plan_.scheme == Scheme::native || plan_.scheme == Scheme::float64) {
    run_blas(a, b, sink, is_triangle);
  } else {
    run_planes(a, b, sink);
  }
}

ConstMatrix TileRunner::for_blas(Operand& operand, const ConstMatrix& tile, DType dtype,
                                 bool verifies) {
  if (operand.memory == nullptr) return tile;
  Matrix dense = dense_like(tile, operand.memory, dtype);
  int64_t& pitch = tile.is_row_major() ? dense.row_stride : dense.col_stride;
  pitch = BlasLayout::aligned_pitch(pitch);
  if (!operand.needs(tile)) return dense;
  verifies ? backend_.cast_verified(tile, dense, Limits::of(range_in(operand)))
           : copy(backend_, tile, dense);
  return dense;
}

void TileRunner::run_blas(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink,
                          bool is_triangle) {
  const bool is_native = plan_.scheme == Scheme::native;
  const DType dtype = is_native ? sink.out.dtype : DType::float64;
  const Matrix out =
      products_ == nullptr ? sink.out : Matrix::dense(products_, dtype, a.rows, b.rows);
  const bool accumulates = is_native && !sink.carry.is_first;
  if (accumulates && products_ != nullptr) copy(backend_, sink.out, out);
  const ConstMatrix lines = for_blas(a_, a, dtype);
  is_triangle ? backend_.multiply_triangle(lines, out, accumulates)
              : backend_.multiply_native(lines, for_blas(b_, b, dtype), out, accumulates);
  if (!is_native) {
    backend_.join_doubles(static_cast<const double*>(products_), sink);
  } else if (products_ != nullptr) {
    copy(backend_, out, sink.out);
  }
}

void TileRunner::split(Operand& operand, const ConstMatrix& tile, const LineScales& scales,
                       bool verifies) {
  if (!operand.needs(tile)) return;
  const bool is_a = &operand == &a_;
  Planes& planes = operand.planes;
  planes = {static_cast<int8_t*>(operand.memory), round_up(tile.rows, padding_.lines),
            round_up(tile.cols, padding_.depth)};
  const Range& range = range_in(operand);
  const auto split_by = [&](const Encoding& encoding) {
    backend_.split({tile, scales, encoding, planes, verifies, Limits::of(range)});
  };
  if (plan_.scheme == Scheme::residues) {
    planes.line_stride = planes.depth;
    planes.plane_stride = planes.lines * planes.depth;
    return split_by(Encoding::residues(plan_.outputs, range));
  }

  // A line's digits lie end to end, A's rising and B's falling, so that a diagonal is one stretch.
  const DigitCode& code = is_a ? plan_.a_code : plan_.b_code;
  planes.line_stride = code.count * planes.depth;
  planes.plane_stride = is_a ? planes.depth : -planes.depth;
  if (!is_a) planes.data += planes.line_stride - planes.depth;
  split_by(Encoding::digits(code));
  if (operand.offset_terms == nullptr) return;

  // sum (a + p)(b + q) = sum ab + q sum a + p sum b + kpq
  const Accumulator other_offset = Accumulator::from((is_a ? plan_.b_code : plan_.a_code).offset);
  Accumulator constant{};
  if (is_a) constant.add_multiple(other_offset * Accumulator::from(code.offset), tile.cols);
  backend_.sum_offsets(
      {planes, code.count, tile.rows, other_offset, constant, operand.offset_terms});
}

bool TileRunner::prepare_verified(const ConstMatrix& a, const ConstMatrix& b) {
  if (plan_.scheme == Scheme::direct) return false;
  if (plan_.scheme == Scheme::float64) {
    for_blas(a_, a, DType::float64, true);
    for_blas(b_, b, DType::float64, true);
  } else {
    split(a_, a, {}, true);
    split(b_, b, {}, true);
  }
  return !backend_.was_surprised();
}

void TileRunner::run_planes(const ConstMatrix& a, const ConstMatrix& b, const Sink& sink) {
  split(a_, a, sink.row_scales);
  split(b_, b, sink.col_scales);
  const int64_t rows = plan_.skips_join ? a.rows : a_.planes.lines;
  const int64_t cols = plan_.skips_join ? b.rows : b_.planes.lines;
  const bool is_digits = plan_.scheme == Scheme::digits;
  const auto whole = [](const Operand& operand, int count) {
    const Planes& planes = operand.planes;
    return ConstMatrix::dense(operand.memory, DType::int8,
                              count * planes.lines * planes.depth / planes.line_stride,
                              planes.line_stride);
  };
  const auto offset = [](const Operand& operand, int plane) {
    return operand.planes.at(plane, 0) - static_cast<int8_t*>(operand.memory);
  };

  PlanesJob job{whole(a_, plan_.a_planes), whole(b_, plan_.b_planes),
                plan_.skips_join ? sink.out : Matrix::dense(products_, DType::int32, rows, cols),
                plan_.form, plan_.outputs};
  job.out.dtype = plan_.product_dtype();
  for (int index = 0; index < job.count; ++index) {
    const auto [first_a, first_b, length] =
        is_digits ? Diagonal::of(index, plan_.a_planes, plan_.b_planes) : Diagonal{index, index, 1};
    job.pairs[index] = {offset(a_, first_a), offset(b_, first_b), length * a_.planes.depth};
  }
  backend_.multiply_planes(job);
  if (plan_.skips_join) return;
  backend_.join({products_, job.out.dtype, cols, rows * cols, plan_.words,
                 is_digits ? Joining::digits(plan_.joined()) : Joining::residues(plan_.outputs),
                 a_.offset_terms, b_.offset_terms, sink});
}

}  // namespace breakeven
