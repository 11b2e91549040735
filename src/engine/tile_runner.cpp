#include "engine/tile_runner.hpp"

#include <utility>

#include "backend/blas_layout.hpp"

namespace breakeven {

Matrix dense_like(const ConstMatrix& model, void* memory, DType dtype) {
  if (model.is_row_major()) return Matrix::dense(memory, dtype, model.rows, model.cols);
  return Matrix::dense(memory, dtype, model.cols, model.rows).transposed();
}

TileRunner::TileRunner(Backend& backend, const ProductPlan& plan, const ProductTask& task)
    : backend_(backend), plan_(plan), task_(task) {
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

const ProductKernel& TileRunner::run(const ConstMatrix& a, const ConstMatrix& b,
                                     const Epilogue& epilogue, const Batch& batch) {
  MultiplyJob job = plan_.job(task_, a, b, epilogue, batch);
  switch (job.operands) {
    case MultiplyJob::Operands::floats: return run_blas(job);
    case MultiplyJob::Operands::planes: return run_planes(job);
    case MultiplyJob::Operands::integers: break;
  }
  return multiply(job);
}

const ProductKernel& TileRunner::multiply(const MultiplyJob& job) {
  const ProductKernel& kernel =
      plan_.kernel->applies(job, task_.rates) ? *plan_.kernel : *task_.rates.kernel_for(job);
  backend_.multiply(kernel, job);
  return kernel;
}

void TileRunner::cast_for_blas(Operand& operand, ConstMatrix& tile, int64_t& stride, int64_t count,
                               bool verifies) {
  if (operand.memory == nullptr) return;
  Matrix dense =
      dense_like(tile, operand.memory, plan_.scheme == Scheme::native ? task_.out : DType::float64);
  int64_t& pitch = tile.is_row_major() ? dense.row_stride : dense.col_stride;
  pitch = BlasLayout::aligned_pitch(pitch);
  const int64_t dense_stride =
      stride == 0 ? 0 : pitch * (tile.is_row_major() ? tile.rows : tile.cols);
  if (stride == 0) count = 1;
  if (operand.needs(tile)) {
    verifies ? backend_.cast_verified(tile, dense, Limits::of(range_in(operand)))
             : backend_.copy(stack_of(tile, count, stride, backend_.location()),
                             stack_of(dense, count, dense_stride, backend_.location()));
  }
  tile = dense;
  stride = dense_stride;
}

const ProductKernel& TileRunner::run_blas(MultiplyJob& job) {
  Batch& batch = job.batch;
  Epilogue given = job.epilogue;
  const int64_t given_stride = batch.out_stride;
  cast_for_blas(a_, job.a, batch.a_stride, batch.count);
  cast_for_blas(b_, job.b, batch.b_stride, batch.count);
  if (products_ == nullptr) return multiply(job);

  job.epilogue = {.out = Matrix::dense(products_, job.a.dtype, job.a.rows, job.b.rows)};
  batch.out_stride = job.a.rows * job.b.rows;
  const View results = stack_of(given.out, batch.count, given_stride, backend_.location());
  const View dense = stack_of(job.out(), batch.count, batch.out_stride, backend_.location());
  if (job.accumulates) backend_.copy(results, dense);
  const ProductKernel& kernel = multiply(job);
  given.out.rows *= batch.count;
  plan_.scheme == Scheme::native
      ? backend_.copy(dense, results)
      : backend_.join_doubles(static_cast<const double*>(products_), given);
  return kernel;
}

void TileRunner::split(Operand& operand, const ConstMatrix& tile, const LineScales& scales,
                       bool verifies) {
  if (!operand.needs(tile)) return;
  const bool is_a = &operand == &a_;
  Planes& planes = operand.planes;
  planes = {static_cast<int8_t*>(operand.memory),
            round_up(tile.rows, task_.rates.architecture->plane_lines),
            round_up(tile.cols, task_.rates.architecture->plane_depth)};
  planes.is_interleaved = !is_a && task_.rates.architecture->interleaves_b;
  const Range& range = range_in(operand);
  const auto split_by = [&](const Encoding& encoding) {
    backend_.split({tile, scales, encoding, planes, verifies, Limits::of(range)});
  };
  if (plan_.scheme == Scheme::residues) {
    planes.line_stride = planes.is_interleaved ? 4 : planes.depth;
    planes.plane_stride = planes.lines * planes.depth;
    return split_by(Encoding::residues(plan_.outputs, range));
  }

  // A line's digits lie end to end, A's rising and B's falling, so that a diagonal is one stretch.
  const DigitCode& code = is_a ? plan_.a_code : plan_.b_code;
  const int64_t step = planes.depth * (planes.is_interleaved ? planes.lines : 1);
  planes.line_stride = planes.is_interleaved ? 4 : code.count * planes.depth;
  planes.plane_stride = is_a ? step : -step;
  if (!is_a) planes.data += (code.count - 1) * step;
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
  for (auto [operand, tile] : {std::pair(&a_, a), std::pair(&b_, b)}) {
    int64_t no_stack = 0;
    plan_.scheme == Scheme::float64 ? cast_for_blas(*operand, tile, no_stack, 1, true)
                                    : split(*operand, tile, {}, true);
  }
  return !backend_.was_surprised();
}

const ProductKernel& TileRunner::run_planes(MultiplyJob& job) {
  const Epilogue epilogue = job.epilogue;
  split(a_, job.a, epilogue.row_scales);
  split(b_, job.b, epilogue.col_scales);
  const auto whole = [](const Operand& operand, int count) {
    const Planes& planes = operand.planes;
    if (planes.is_interleaved) {
      return ConstMatrix::dense(operand.memory, DType::uint32, count * planes.depth / 4,
                                planes.lines)
          .transposed();
    }
    return ConstMatrix::dense(operand.memory, DType::int8,
                              count * planes.lines * planes.depth / planes.line_stride,
                              planes.line_stride);
  };
  const auto offset = [](const Operand& operand, int plane) {
    return operand.planes.at(plane, 0) - static_cast<int8_t*>(operand.memory);
  };
  std::array<PlanePair, max_moduli> pairs;
  for (int i = 0; i < plan_.outputs; ++i) {
    const auto [first_a, first_b, length] = plan_.planes_of(i);
    pairs[i] = {offset(a_, first_a), offset(b_, first_b), length * a_.planes.depth};
  }
  job.a = whole(a_, plan_.a_planes);
  job.b = whole(b_, plan_.b_planes);
  job.pairs = std::span(pairs).first(plan_.outputs);
  Matrix& out = job.epilogue.out;
  if (!plan_.skips_join)
    out = Matrix::dense(products_, DType::int32, a_.planes.lines, b_.planes.lines);
  out.dtype = plan_.product_dtype();
  const ProductKernel& kernel = multiply(job);
  if (plan_.skips_join) return kernel;
  backend_.join(
      {products_, out.dtype, out.cols, out.rows * out.cols, plan_.words,
       job.holds_residues ? Joining::residues(plan_.outputs) : Joining::digits(plan_.joined()),
       a_.offset_terms, b_.offset_terms, epilogue});
  return kernel;
}

}  // namespace breakeven
