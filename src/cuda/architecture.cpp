// Which of a GPU's kernels multiplies what, and at what cost. A gain is over the row that would
// apply next, in the case that `./dev bench kernels` has for it, on an H200. No other card has been
// measured, so all share these values.
#include "core/settings.hpp"
#include "cuda/products.hpp"

namespace breakeven::cuda {
namespace {

using Operands = MultiplyJob::Operands;
using Job = const MultiplyJob&;

/// Up to these depths, finding an entry costs more than computing it. Tiles take over sooner where
/// the result has enough lines to fill them.
struct Shallow {
  int64_t depth;
  int64_t filling_lines;
  int64_t filled_depth;
};
constexpr Shallow shallow_32{8, 17, 3};
constexpr Shallow shallow_64{8, 64, 4};
/// From this length, a thread may keep several columns, and then stays ahead for longer.
constexpr int64_t long_row = 256;
constexpr int64_t shallow_depth_of_long_rows = 12;
constexpr int64_t long_row_of_bytes = 64;

/// With more lines on the shorter side, tiles win. With 32-bit sums even one that is mostly empty
/// beats reading the smaller operand so often, if the other side is long.
constexpr int64_t most_dot_lines = 8;
constexpr int64_t most_dot_lines_32 = 4;
constexpr int64_t long_side = 128;
/// Up to this many lines, a stack's tiles would be at most half full.
constexpr int64_t most_entry_lines = small_tile.width / 2;

bool is_stack(Job job) { return job.batch.count > 1; }

bool suits_shallow(Job job, const Rates& /*rates*/) {
  const Shallow& limits = job.words == 0 ? shallow_32 : shallow_64;
  int64_t depth =
      job.words == 0 && job.b.rows >= long_row ? shallow_depth_of_long_rows : limits.depth;
  if (job.words <= 1 && job.fewer_lines() >= limits.filling_lines) depth = limits.filled_depth;
  return !is_stack(job) && job.fewer_lines() > 1 && job.a.cols <= depth;
}

/// Several kept lines save loads but scatter the stores, which repays only where stores are not the
/// limit.
bool suits_four_kept(Job job, const Rates& rates) {
  const bool is_bound_by_loads =
      job.b.rows >= long_row && (job.a.cols > 2 || job.fewer_lines() < small_tile.width);
  return job.words == 0 && suits_shallow(job, rates) &&
         (is_bound_by_loads || (size_of(job.out().dtype) == 1 && job.b.rows >= long_row_of_bytes));
}

bool suits_dots(Job job, const Rates& /*rates*/) {
  const bool is_long = job.words == 0 && greater(job.a.rows, job.b.rows) >= long_side;
  return !is_stack(job) && job.fewer_lines() <= (is_long ? most_dot_lines_32 : most_dot_lines);
}

/// The blocks that a launch would have, with its stack or with split-K.
int64_t blocks_of(Job job, Tile tile) {
  return tile.count(job) *
         (is_stack(job) ? job.batch.count : greater<int64_t>(1, job.a.cols / least_k_part(job)));
}

bool fills_large_tiles(Job job, const Rates& rates) {
  return job.words <= 1 && 2 * blocks_of(job, large_tile) > rates.units;
}

double shallow_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  return rates.pass(job, {m, job.words == 0 ? 3 * k / 2 + 6 : k + 2, n}, rates.rate_for(job));
}

double dot_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  double rate = job.words > 1 ? rates.direct_wide / 2 : rates.direct64 / 4;
  // With several lines on each side, threads mostly load what others load too.
  if (job.fewer_lines() > 2 && (job.words > 0 || greater(m, n) < long_side))
    rate = rates.direct_wide / (job.words > 1 ? 3.5 : 2.5);
  return rates.pass(job, {m, k + (job.words > 1 ? 24 : 4), n}, rate);
}

/// The matrices of a stack fill only part of a block.
double stack_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  const bool fills = job.fewer_lines() > small_tile.width;
  return rates.pass(job, {fills ? round_up(m, 64) : m + 8, k + 8, fills ? round_up(n, 64) : n + 8},
                    rates.rate_for(job));
}

double tile_seconds(Job job, const Rates& rates) {
  if (is_stack(job)) return stack_seconds(job, rates);
  if (job.fewer_lines() <= most_dot_lines) return dot_seconds(job, rates);
  const auto [m, k, n] = job.size();
  // A term of two int32 takes one instruction, and a longer one three.
  return rates.pass(job, {round_up(m, 32), k + 8, round_up(n, 32)},
                    rates.rate_for(job) * (job.words == 1 && job.fits_int32 ? 1.6 : 1));
}

double float_seconds(Job job, const Rates& rates) {
  if (is_stack(job)) return stack_seconds(job, rates);
  const auto [m, k, n] = job.size();
  if (job.fewer_lines() == 1) return rates.pass(job.bytes());
  return rates.pass(job, {round_up(m, 32), k + 64, round_up(n, 32)}, rates.rate_for(job));
}

/// cuBLAS has no split-K for int8, so it may leave multiprocessors idle.
double cublas_int8_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  const Extents worked{round_up(m, 64), k + 64, round_up(n, 64)};
  const auto products = static_cast<double>(job.outputs());
  const double busy =
      lesser(1.0, static_cast<double>(worked.m * worked.n) / (128 * 128) / rates.units);
  return products * rates.pass(job.bytes() / products, worked.multiply_adds() / rates.int8 / busy);
}

bool hopper_fuses(Job job, const Rates& rates) {
  return job.form != PlaneForm::residues || hopper_split_k(job, rates.units) == 1;
}

/// Pairs of multiprocessors take whole tiles, or parts of them. Storing one takes as long as 256 of
/// its depth, and adding it to a cleared result four times that.
double hopper_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  const int parts = hopper_split_k(job, rates.units);
  const int64_t tiles = job.outputs() * ceil_div(m, hopper_tile) * ceil_div(n, hopper_tile) * parts;
  // A shallow tile takes longer to reduce than to multiply.
  const int64_t depth = greater<int64_t>(k / parts, job.form == PlaneForm::residues ? 320 : 0);
  const Extents tile{hopper_tile, depth + (parts > 1 ? 1024 : 256), hopper_tile};
  return rates.pass(job.bytes(), static_cast<double>(round_up(tiles, greater(1, rates.units / 2))) *
                                     tile.multiply_adds() / rates.int8);
}

template <auto Multiply, auto Choice>
void with(Backend& gpu, Job job) {
  Multiply(gpu, job, Choice);
}

/// The first is Hopper's alone.
constexpr auto kernels = std::to_array<ProductKernel>({
    // Gains 1.3x.
    {"int8 wgmma", Operands::planes, always, hopper_seconds, multiply_on_hopper, hopper_fuses},
    {"int8 cuBLAS", Operands::planes, always, cublas_int8_seconds, multiply_by_cublas},

    {"cuBLAS", Operands::floats, always, float_seconds, multiply_by_cublas},

    // Gains 20x.
    {"an entry a thread", Operands::integers,
     [](Job job, const Rates&) { return is_stack(job) && job.fewer_lines() <= most_entry_lines; },
     stack_seconds, multiply_entries},
    // Gains 2.0x.
    {"shallow, four lines", Operands::integers, suits_four_kept, shallow_seconds,
     with<multiply_shallow, 4>},
    // Gains 5.0x.
    {"shallow", Operands::integers, suits_shallow, shallow_seconds, with<multiply_shallow, 1>},
    // Gains 1.5x.
    {"dots, four lines", Operands::integers,
     [](Job job, const Rates& rates) { return suits_dots(job, rates) && job.fewer_lines() > 2; },
     dot_seconds, with<multiply_dots, 4>},
    // Gains 1.3x.
    {"dots", Operands::integers, suits_dots, dot_seconds, with<multiply_dots, 1>},
    // Gains 2.2x.
    {"64 x 64 tiles", Operands::integers,
     [](Job job, const Rates& rates) {
       return fills_large_tiles(job, rates) && job.b.rows > tall_tile.width;
     },
     tile_seconds, with<multiply_tiles, large_tile>},
    // Gains 2.0x.
    {"128 x 32 tiles", Operands::integers,
     [](Job job, const Rates& rates) {
       return fills_large_tiles(job, rates) && job.a.rows > large_tile.height;
     },
     tile_seconds, with<multiply_tiles, tall_tile>},
    {"32 x 32 tiles", Operands::integers, always, tile_seconds, with<multiply_tiles, small_tile>},
});

constexpr Architecture with_kernels(std::span<const ProductKernel> table) {
  return {.is_gpu = true,
          .kernels = table,
          .plane_lines = plane_lines,
          .plane_depth = plane_depth,
          .interleaves_b = false,
          .gathering = 0,
          .join_entry = 32,
          .least_strassen_half = 4096,
          .least_aligned_lines = 2048,  // cuBLAS then takes up to twice as long without
          .runs_dots_backwards = false,
          .guesses_ranges = true,
          .samples_bools = false,
          .stacked_integer_edge = 320,
          .stacked_float_edge = 1200,
          .most_stacked_elements = 1 << 28};
}

constexpr std::array architectures = {with_kernels(std::span(kernels).subspan(1)),
                                      with_kernels(kernels)};

}  // namespace

const Architecture& any_gpu() { return architectures[0]; }
const Architecture& hopper() { return architectures[1]; }

const Architecture& architecture_of(int capability_major, int capability_minor) {
  return capability_major == 9 && capability_minor == 0 && !prefers_cublas_int8() ? hopper()
                                                                                  : any_gpu();
}

}  // namespace breakeven::cuda
