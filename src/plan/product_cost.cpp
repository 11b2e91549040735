#include "plan/product_cost.hpp"

#include "backend/blas_layout.hpp"

namespace breakeven {
namespace {

/// One tile's costs, apart because a prepared operand may serve several tiles.
struct TileCost {
  const ProductKernel* kernel = nullptr;
  double prepare_a = 0;
  double prepare_b = 0;
  double multiply = 0;
  Scratch scratch;

  double seconds() const { return prepare_a + prepare_b + multiply; }

  void choose_kernel(const MultiplyJob& job, const Rates& rates) {
    kernel = rates.kernel_for(job);
    multiply += kernel == nullptr ? infinity : kernel->seconds(job, rates);
  }
};

double real(int64_t count) { return static_cast<double>(count); }

/// A tile's job with no data, for the kernels to judge. `type` is that of prepared operands.
MultiplyJob blank_job(const ProductPlan& plan, const ProductTask& task, const Extents& tile,
                      std::optional<DType> type) {
  Batch batch = task.batch;
  batch.count = plan.stacked;
  return plan.job(
      task, {nullptr, type.value_or(task.a), tile.m, tile.k, task.a_strides[0], task.a_strides[1]},
      {nullptr, type.value_or(task.b), tile.n, tile.k, task.b_strides[0], task.b_strides[1]},
      {.out = Matrix::dense(nullptr, type.value_or(task.out), tile.m, tile.n),
       .carry = {.is_first = tile.k >= task.size.k && !task.is_partial}},
      batch);
}

Extents padded_for_planes(const Extents& size, const Architecture& architecture) {
  return {round_up(size.m, architecture.plane_lines), round_up(size.k, architecture.plane_depth),
          round_up(size.n, architecture.plane_lines)};
}

MultiplyJob blank_plane_job(const ProductPlan& plan, const ProductTask& task, const Extents& padded,
                            std::span<PlanePair> pairs) {
  MultiplyJob job = blank_job(plan, task, padded, DType::int8);
  job.epilogue.out.dtype = plan.product_dtype();
  for (int i = 0; i < plan.outputs; ++i) pairs[i].depth = plan.planes_of(i).length * padded.k;
  job.pairs = pairs.first(plan.outputs);
  return job;
}

TileCost blas_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  const Rates& rates = task.rates;
  const bool is_native = plan.scheme == Scheme::native;
  const DType type = is_native ? task.out : DType::float64;
  TileCost cost;
  cost.choose_kernel(blank_job(plan, task, tile, type), rates);
  const auto copy = [&](int64_t lines, DType from, int64_t stride, int64_t& bytes) {
    const int64_t count = stride == 0 ? 1 : plan.stacked;
    bytes = count * BlasLayout::aligned_pitch(lines) * BlasLayout::aligned_pitch(tile.k) *
            size_of(type);
    return rates.pass(real(bytes + count * lines * tile.k * size_of(from)));
  };
  if (!is_native || !task.a_suits_blas)
    cost.prepare_a = copy(tile.m, task.a, task.batch.a_stride, cost.scratch.a);
  if (!is_native || !task.b_suits_blas)
    cost.prepare_b = copy(tile.n, task.b, task.batch.b_stride, cost.scratch.b);
  if (!is_native || !task.out_suits_blas) {
    const int64_t entries = plan.stacked * tile.m * tile.n;
    cost.scratch.products = entries * size_of(type);
    cost.multiply += rates.pass(real(entries * (size_of(type) + size_of(task.out))),
                                2 * real(entries) / rates.plane_elements);
  }
  return cost;
}

TileCost planes_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  const Rates& rates = task.rates;
  const Architecture& architecture = *rates.architecture;
  const Extents padded = padded_for_planes(tile, architecture);
  const int64_t product_bytes = padded.m * padded.n * size_of(plan.product_dtype()) * plan.joined();
  TileCost cost{.scratch = {padded.m * padded.k * plan.a_planes,
                            padded.n * padded.k * plan.b_planes,
                            plan.skips_join ? 0 : product_bytes}};

  // A digit is a shift and a residue a division.
  const double effort = plan.scheme == Scheme::digits ? 0.25 : 1;
  const auto prepare = [&](int64_t lines, DType type, int64_t plane_bytes) {
    const double offsets = plan.has_offsets() ? rates.pass(real(plane_bytes)) : 0;
    const double gathered = architecture.gathering * real(lines * tile.k);
    return offsets + rates.pass(real(lines * tile.k * size_of(type) + plane_bytes),
                                (gathered + effort * real(plane_bytes)) / rates.plane_elements);
  };
  cost.prepare_a = prepare(tile.m, task.a, cost.scratch.a);
  cost.prepare_b = prepare(tile.n, task.b, cost.scratch.b);
  if (plan.has_offsets()) cost.scratch.offset_terms = (tile.m + tile.n) * sizeof(Accumulator);

  std::array<PlanePair, max_moduli> pairs;
  cost.choose_kernel(blank_plane_job(plan, task, padded, pairs), rates);
  if (!plan.skips_join) {
    const double terms = real(tile.m * tile.n) * (plan.joined() * plan.words + 1);
    const double least = architecture.join_entry * real(tile.m * tile.n) / rates.direct32;
    cost.multiply += rates.pass(real(cost.scratch.products + tile.m * tile.n * size_of(task.out)),
                                greater(least, terms / rates.plane_elements));
  }
  return cost;
}

TileCost tile_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  TileCost cost;
  if (plan.scheme == Scheme::direct) {
    cost.choose_kernel(blank_job(plan, task, tile, std::nullopt), task.rates);
  } else {
    cost = plan.outputs > 0 ? planes_cost(plan, task, tile) : blas_cost(plan, task, tile);
  }
  if (tile.k < task.size.k && plan.scheme != Scheme::native && !task.is_partial) {
    cost.scratch.carry = tile.m * tile.n * sizeof(Accumulator);
    cost.multiply += 2 * real(cost.scratch.carry) / task.rates.memory;
  }
  return cost;
}

constexpr int64_t line_quantum = 32;
constexpr int64_t depth_quantum = 128;

/// The size of the fewest equal parts of `whole` that are at most `most`.
int64_t even_part(int64_t whole, int64_t most, int64_t quantum) {
  if (whole <= most) return greater<int64_t>(whole, 1);
  // Libraries are fastest on multiples of their largest block.
  if (most >= 2048) quantum = 256;
  const int64_t rounded = greater(quantum, most / quantum * quantum);
  return round_up(ceil_div(whole, ceil_div(whole, rounded)), quantum);
}

/// Halves the axis that costs least to cut. False where none can be.
bool shrink(Extents& tile, const Extents& size, bool is_native) {
  // Cutting m keeps B prepared; cutting n prepares A again; cutting k also needs a carry.
  const int64_t m_weight = tile.m > line_quantum ? 8 * tile.m : 0;
  const int64_t n_weight = tile.n > line_quantum ? 2 * tile.n : 0;
  int64_t k_weight = tile.k > depth_quantum ? tile.k / 4 : 0;
  // BLAS takes a long inner axis in parts anyway, and adds them up in the result.
  if (is_native && tile.k > 1024) k_weight = 32 * tile.k;
  const int64_t heaviest = greater(m_weight, greater(n_weight, k_weight));
  if (heaviest == 0) return false;
  const auto halve = [](int64_t& part, int64_t whole, int64_t quantum) {
    part = even_part(whole, round_up(ceil_div(part, 2), part > 4096 ? 256 : quantum), quantum);
  };
  if (heaviest == m_weight) {
    halve(tile.m, size.m, line_quantum);
  } else if (heaviest == n_weight) {
    halve(tile.n, size.n, line_quantum);
  } else {
    halve(tile.k, size.k, depth_quantum);
  }
  return true;
}

}  // namespace

void choose_form(ProductPlan& plan, const ProductTask& task, PlaneForm form) {
  plan.form = form;
  std::array<PlanePair, max_moduli> pairs;
  const MultiplyJob job =
      blank_plane_job(plan, task, padded_for_planes(task.size, *task.rates.architecture), pairs);
  const ProductKernel* kernel = task.rates.kernel_for(job);
  if (kernel == nullptr || kernel->fuses_epilogue == nullptr ||
      !kernel->fuses_epilogue(job, task.rates))
    plan.form = PlaneForm::sums;
}

void fit_tiles(ProductPlan& plan, const ProductTask& task, const Extents& most) {
  const Extents& size = task.size;
  Extents tile{even_part(size.m, most.m, line_quantum), even_part(size.k, most.k, depth_quantum),
               even_part(size.n, most.n, line_quantum)};
  if (task.batch.count > 1) {
    const int64_t elements = size.m * size.k + size.k * size.n + size.m * size.n;
    plan.stacked = std::clamp<int64_t>(task.rates.architecture->most_stacked_elements / elements, 1,
                                       task.batch.count);
  }
  const auto shrinks = [&] {
    if (plan.stacked == 1)
      return shrink(tile, size, plan.scheme == Scheme::native && task.out_suits_blas);
    plan.stacked = ceil_div(plan.stacked, 2);
    return true;
  };
  TileCost cost;
  do {
    plan.skips_join = plan.skips_join && tile.k >= size.k;
    cost = tile_cost(plan, task, tile);
    if (cost.kernel == nullptr) return;
  } while ((cost.scratch.total() > task.scratch_limit || cost.seconds() > max_tile_seconds) &&
           shrinks());
  if (cost.scratch.total() > task.scratch_limit) return;

  // The engine's order: the stack outermost, then n, m and k. An operand's last tile stays
  // prepared.
  const Extents counts = tile_counts(size, tile);
  const double tiles = counts.multiply_adds();
  const double a_tiles = counts.m * counts.k == 1 ? 1 : tiles;
  const double b_tiles = counts.k == 1 ? real(counts.n) : tiles;
  plan.kernel = cost.kernel;
  plan.tile = tile;
  plan.scratch = cost.scratch;
  plan.seconds = (a_tiles * cost.prepare_a + b_tiles * cost.prepare_b + tiles * cost.multiply) *
                 real(task.batch.count) / real(plan.stacked);
}

}  // namespace breakeven
