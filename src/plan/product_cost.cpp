#include "plan/product_cost.hpp"

#include "backend/blas_layout.hpp"
#include "backend/direct_kernels.hpp"

namespace breakeven {
namespace {

/// One tile's costs, apart because a prepared operand may serve several tiles.
struct TileCost {
  double prepare_a = 0;
  double prepare_b = 0;
  double multiply = 0;
  Scratch scratch;

  double seconds() const { return prepare_a + prepare_b + multiply; }
};

double real(int64_t count) { return static_cast<double>(count); }

/// The arithmetic of a library's product, which works in blocks of `edge` lines. A GPU's library
/// may leave multiprocessors idle, unless it also cuts the inner axis.
double library_seconds(const Rates& rates, const Extents& size, double rate, bool cuts_inner_axis) {
  const int64_t edge = rates.is_gpu ? (cuts_inner_axis ? 32 : 64) : 8;
  const Extents padded{round_up(size.m, edge), size.k + (rates.is_gpu ? 64 : 16),
                       round_up(size.n, edge)};
  const double blocks = real(padded.m) * real(padded.n) / (rates.is_gpu ? 128 * 128 : 64 * 64);
  const double busy = cuts_inner_axis ? 1 : lesser(1.0, blocks / rates.units);
  return padded.multiply_adds() / rate / busy;
}

/// Pairs of multiprocessors take whole squares, or slices of them. Storing one takes as long as 256
/// of its depth, and adding it to a cleared result four times that.
double fused_seconds(const ProductPlan& plan, const Rates& rates, const Extents& size,
                     int64_t plane_depth) {
  const int64_t pairs = greater(1, rates.units / 2);
  const int64_t squares = plan.joined() * fused_squares(size.m, size.n);
  const bool reduces = plan.form == PlanesJob::Form::residues;
  const int slices = reduces ? 1 : fused_slices(rates.units, squares, plane_depth);
  // A shallow square takes longer to reduce than to multiply.
  const int64_t depth = greater<int64_t>(size.k / slices, reduces ? 320 : 0);
  const Extents square{fused_edge, depth + (slices > 1 ? 1024 : 256), fused_edge};
  return real(round_up(squares * slices, pairs)) * square.multiply_adds() / rates.int8;
}

TileCost direct_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  const Rates& rates = task.rates;
  double rate = plan.words == 0 ? rates.direct32 : rates.direct64;
  if (plan.words > 1) rate = rates.direct_wide;
  const int64_t few = lesser(tile.m, tile.n);
  Extents worked{tile.m, tile.k + (plan.words > 1 ? 24 : 4), tile.n};
  // Dot products reuse nothing from registers, which costs more than wide sums do.
  const double dot_rate = rates.direct64 / (rates.is_gpu ? 4 : 3);
  if (!rates.is_gpu) {
    // Thin products get by with one word wherever the values allow.
    if (few <= 3) {
      worked.k = tile.k + 4;
      rate = dot_rate * (plan.words > 1 ? 0.6 : plan.words == 1 ? 1 : 2.2);
    }
  } else if (const DirectKernel kernel = direct_kernel_for(tile.m, tile.k, tile.n, plan.words);
             kernel == DirectKernel::shallow) {
    worked.k = plan.words == 0 ? 3 * tile.k / 2 + 6 : tile.k + 2;
  } else if (few > 8) {
    worked = {round_up(tile.m, 32), tile.k + 8, round_up(tile.n, 32)};
    constexpr Range narrow = range_of(DType::int32);
    if (plan.words == 1 && narrow.contains(plan.a_range) && narrow.contains(plan.b_range))
      rate *= 1.6;
  } else if (few > 2 && kernel == DirectKernel::dots &&
             (plan.words > 0 || greater(tile.m, tile.n) < 128)) {
    // With several lines on each side, threads mostly load what others load too.
    rate = rates.direct_wide / (plan.words > 1 ? 3.5 : 2.5);
  } else {
    rate = plan.words > 1 ? rates.direct_wide / 2 : dot_rate;
  }
  const int64_t bytes = tile.k * (tile.m * size_of(task.a) + tile.n * size_of(task.b)) +
                        tile.m * tile.n * size_of(task.out);
  return {.multiply = rates.pass(real(bytes), worked.multiply_adds() / rate)};
}

TileCost blas_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  const Rates& rates = task.rates;
  const bool is_native = plan.scheme == Scheme::native;
  const DType type = is_native ? task.out : DType::float64;
  const auto copy_bytes = [&](int64_t lines) {
    return BlasLayout::aligned_pitch(lines) * BlasLayout::aligned_pitch(tile.k) * size_of(type);
  };
  const Scratch dense{copy_bytes(tile.m), copy_bytes(tile.n), tile.m * tile.n * size_of(type)};
  const double rate = type == DType::float32 ? rates.float32 : rates.float64;
  const bool is_thin = lesser(tile.m, tile.n) == 1;
  TileCost cost{.multiply = rates.pass(real(dense.total()),
                                       is_thin ? 0 : library_seconds(rates, tile, rate, true))};
  if (!is_native || !task.a_suits_blas) {
    cost.scratch.a = dense.a;
    cost.prepare_a = rates.pass(real(dense.a + tile.m * tile.k * size_of(task.a)));
  }
  if (!is_native || !task.b_suits_blas) {
    cost.scratch.b = dense.b;
    cost.prepare_b = rates.pass(real(dense.b + tile.n * tile.k * size_of(task.b)));
  }
  if (!is_native || !task.out_suits_blas) {
    cost.scratch.products = dense.products;
    cost.multiply += rates.pass(real(dense.products + tile.m * tile.n * size_of(task.out)),
                                2 * real(tile.m * tile.n) / rates.plane_elements);
  }
  return cost;
}

TileCost planes_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  const Rates& rates = task.rates;
  const Padding padding = rates.padding();
  const Extents padded{round_up(tile.m, padding.lines), round_up(tile.k, padding.depth),
                       round_up(tile.n, padding.lines)};
  const int64_t product_bytes = padded.m * padded.n * size_of(plan.product_dtype()) * plan.joined();
  TileCost cost{.scratch = {padded.m * padded.k * plan.a_planes,
                            padded.n * padded.k * plan.b_planes,
                            plan.skips_join ? 0 : product_bytes}};

  // A digit is a shift and a residue a division.
  const double effort = plan.scheme == Scheme::digits ? 0.25 : 1;
  const auto prepare = [&](int64_t lines, DType type, int64_t plane_bytes) {
    const double offsets = plan.has_offsets() ? rates.pass(real(plane_bytes)) : 0;
    // A CPU first gathers the elements, and its library packs the planes again.
    const double gathered = rates.is_gpu ? 0 : 0.75 * real(lines * tile.k);
    return offsets + rates.pass(real(lines * tile.k * size_of(type) + plane_bytes),
                                (gathered + effort * real(plane_bytes)) / rates.plane_elements);
  };
  cost.prepare_a = prepare(tile.m, task.a, cost.scratch.a);
  cost.prepare_b = prepare(tile.n, task.b, cost.scratch.b);
  if (plan.has_offsets()) cost.scratch.offset_terms = (tile.m + tile.n) * sizeof(Accumulator);

  const Extents each{padded.m, padded.k * plan.int8_products / plan.joined(), padded.n};
  const double bytes = real(plan.joined() * each.k * (each.m + each.n) + product_bytes);
  cost.multiply = rates.fuses_planes
                      ? rates.pass(bytes, fused_seconds(plan, rates, each, padded.k))
                      : plan.outputs * rates.pass(bytes / plan.outputs,
                                                  library_seconds(rates, each, rates.int8, false));
  if (!plan.skips_join) {
    const double terms = real(tile.m * tile.n) * (plan.joined() * plan.words + 1);
    // However few its terms, a GPU's thread has to find an entry and store it.
    const double least = rates.is_gpu ? 32 * real(tile.m * tile.n) / rates.direct32 : 0;
    cost.multiply += rates.pass(real(cost.scratch.products + tile.m * tile.n * size_of(task.out)),
                                greater(least, terms / rates.plane_elements));
  }
  return cost;
}

TileCost tile_cost(const ProductPlan& plan, const ProductTask& task, const Extents& tile) {
  TileCost cost;
  if (plan.scheme == Scheme::direct) {
    cost = direct_cost(plan, task, tile);
  } else if (plan.scheme == Scheme::native || plan.scheme == Scheme::float64) {
    cost = blas_cost(plan, task, tile);
  } else {
    cost = planes_cost(plan, task, tile);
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

void fit_tiles(ProductPlan& plan, const ProductTask& task, const Extents& most) {
  const Extents& size = task.size;
  Extents tile{even_part(size.m, most.m, line_quantum), even_part(size.k, most.k, depth_quantum),
               even_part(size.n, most.n, line_quantum)};
  TileCost cost;
  do {
    plan.skips_join = plan.skips_join && tile.k >= size.k;
    cost = tile_cost(plan, task, tile);
  } while ((cost.scratch.total() > task.scratch_limit || cost.seconds() > max_tile_seconds) &&
           shrink(tile, size, plan.scheme == Scheme::native && task.out_suits_blas));
  if (cost.scratch.total() > task.scratch_limit) return;

  // The engine's order: n outermost, then m, then k. An operand's last tile stays prepared.
  const Extents counts = tile_counts(size, tile);
  const double tiles = counts.multiply_adds();
  const double a_tiles = counts.m * counts.k == 1 ? 1 : tiles;
  const double b_tiles = counts.k == 1 ? real(counts.n) : tiles;
  plan.tile = tile;
  plan.scratch = cost.scratch;
  plan.seconds = a_tiles * cost.prepare_a + b_tiles * cost.prepare_b + tiles * cost.multiply;
  if (task.is_triangle && plan.scheme == Scheme::native && !task.rates.is_gpu) plan.seconds /= 2;
}

}  // namespace breakeven
