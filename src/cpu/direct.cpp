// Shares a direct product among the threads.
#include <atomic>

#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/direct_tiles.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

using TileKernel = int64_t (*)(const DirectJob&);

struct Grid {
  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
  int64_t slices = 1;  ///< of the inner axis, when tiles alone would leave threads idle
};

Grid choose_grid(const DirectJob& job, int64_t max_lines, int threads) {
  constexpr int64_t min_lines = 96;
  constexpr int64_t min_depth = 512;
  const int64_t m = job.a.rows;
  const int64_t n = job.b.rows;
  int64_t down = ceil_div(m, max_lines);
  int64_t across = ceil_div(n, max_lines);
  const auto is_balanced = [&] {
    return round_up(down * across, threads) * 9 <= down * across * 10;
  };
  while (!is_balanced() && greater(m / down, n / across) >= min_lines) {
    ++(m / down >= n / across ? down : across);
  }
  Grid grid{ceil_div(m, down), lesser(max_lines, round_up(ceil_div(n, across), 16)), 0, 0};
  grid.down = ceil_div(m, grid.height);
  grid.across = ceil_div(n, grid.width);
  grid.slices =
      greater<int64_t>(1, lesser(threads / (grid.down * grid.across), job.a.cols / min_depth));
  return grid;
}

int64_t run_tiles(const DirectJob& job, TileKernel kernel, int64_t max_lines, double grain) {
  const int64_t m = job.a.rows;
  const int64_t n = job.b.rows;
  const int64_t k = job.a.cols;
  // Loading a term costs about as much as multiplying it, and storing an entry several times more.
  const int threads =
      threads_for(static_cast<double>(m * n + m + n) * static_cast<double>(k + 4), grain);
  if (threads == 1 && greater(m, n) <= max_lines) return kernel(job);

  const Grid grid = choose_grid(job, max_lines, threads);
  const int64_t depth = ceil_div(k, grid.slices);
  const int64_t tiles = grid.down * grid.across;
  Buffer memory;
  if (grid.slices > 1) memory = allocate_host_scratch(grid.slices * m * n * sizeof(Accumulator));
  auto* slices = static_cast<Accumulator*>(memory.get());

  FirstOverflow overflow;
  const int64_t tasks = tiles * grid.slices;
  const int64_t batch = ceil_div(tasks, int64_t{64} * threads);
  std::atomic<int64_t> next = 0;
  parallel_team(threads, [&](int) {
    for (int64_t first = 0; (first = next.fetch_add(batch)) < tasks;) {
      for (int64_t task = first; task < lesser(first + batch, tasks); ++task) {
        const int64_t slice = task / tiles;
        const int64_t row = task % tiles / grid.across * grid.height;
        const int64_t col = task % grid.across * grid.width;
        const Sink sink = slices == nullptr ? job.sink : job.sink.slice(slices, slice);
        overflow.report(kernel({job.a.block(row, slice * depth, grid.height, depth),
                                job.b.block(col, slice * depth, grid.width, depth), job.words,
                                sink.block(row, col, grid.height, grid.width)}));
      }
    }
  });
  if (slices == nullptr) return overflow.lowest();
  return deliver_rows(job.sink, 0, m, [&](int64_t row, int64_t col) {
    Accumulator sum{};
    for (int64_t slice = 0; slice < grid.slices; ++slice)
      sum += slices[(slice * m + row) * n + col];
    return sum;
  });
}

// Multiplications that repay waking a thread.
constexpr double blocked_grain = 2e5;
constexpr double dot_grain = 3e4;

}  // namespace

bool stops_at_true_terms(const ConstMatrix& a, const ConstMatrix& b, DType result) {
  const ConstMatrix& larger = a.rows > b.rows ? a : b;
  return a.dtype == DType::boolean && b.dtype == DType::boolean && result == DType::boolean &&
         lesser(a.rows, b.rows) <= max_any_rows && a.cols >= 32 && larger.is_row_major() &&
         larger.col_stride != 0 && magnitude(larger.col_stride) <= max_any_step;
}

int64_t multiply_direct(const DirectJob& job) {
  const int64_t m = job.a.rows;
  const int64_t n = job.b.rows;
  const int64_t k = job.a.cols;
  const Sink& sink = job.sink;
  const ConstMatrix& larger = m > n ? job.a : job.b;
  const bool is_thin = lesser(m, n) <= max_scaled_rows;
  // The order of the terms is free, and the kernels are quickest forwards.
  if (larger.col_stride < 0 && k > 0)
    return multiply_direct({job.a.mirrored(), job.b.mirrored(), job.words, sink});
  const bool has_long_lines = k >= 32 && larger.is_row_major();
  // Vectors run along the result's rows, so short rows would leave them mostly empty.
  const bool turns = n <= max_any_rows && m > n && !sink.carry.is_used();
  const bool takes_wide_sums = m <= max_scaled_rows || (is_thin && turns);
  const bool stops_early =
      stops_at_true_terms(job.a, job.b, sink.out.dtype) && !sink.carry.is_used();
  if (!stops_early && ((job.words > 1 && !takes_wide_sums) || k == 0 ||
                       m * n < (is_thin ? 16 : 64) || (is_thin && has_long_lines)))
    return run_tiles(job, dot_tile, max_dot_lines, dot_grain);
  if (turns) {
    const Sink turned{sink.out.transposed(), sink.checked, sink.limits,
                      sink.numbering.transposed()};
    return multiply_direct({job.b, job.a, job.words, turned});
  }
  if (stops_early) return run_tiles(job, any_tile, max_scaled_lines, blocked_grain);
  if (m <= max_scaled_rows) return run_tiles(job, scaled_rows_tile, max_scaled_lines, dot_grain);
  return run_tiles(job, blocked_tile, max_blocked_lines, blocked_grain / (job.words == 0 ? 1 : 3));
}

void multiply_planes_by_pairs(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  const auto as_pairs = [](const ConstMatrix& lines) {
    return ConstMatrix{lines.data,     DType::uint16,        lines.rows,
                       lines.cols / 2, lines.row_stride / 2, 1};
  };
  run_tiles({as_pairs(a), as_pairs(b), 0, {.out = out}}, blocked_pair_tile, max_blocked_lines,
            blocked_grain);
}

}  // namespace breakeven::cpu
