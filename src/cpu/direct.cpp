// Shares a direct product among the threads.
#include <atomic>

#include "core/host_memory.hpp"
#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/products.hpp"

namespace breakeven::cpu {
namespace {

struct Grid {
  int64_t height;
  int64_t width;
  int64_t down;
  int64_t across;
  int64_t k_parts = 1;  ///< of the inner axis, when tiles alone would leave threads idle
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
  grid.k_parts =
      greater<int64_t>(1, lesser(threads / (grid.down * grid.across), job.a.cols / min_depth));
  return grid;
}

}  // namespace

int64_t run_tiles(const DirectJob& job, const TileKernel& tile_kernel) {
  const auto& [kernel, max_lines, grain, turned_cols] = tile_kernel;
  const int64_t m = job.a.rows;
  const int64_t n = job.b.rows;
  const int64_t k = job.a.cols;
  const Epilogue& whole = job.epilogue;
  // The order of the terms is free, and the kernels are quickest forwards.
  if ((m > n ? job.a : job.b).col_stride < 0 && k > 0)
    return run_tiles({job.a.mirrored(), job.b.mirrored(), job.words, whole}, tile_kernel);
  if (n <= turned_cols && m > n && !whole.carry.is_used()) {
    const Epilogue turned{whole.out.transposed(), whole.checked, whole.limits,
                          whole.numbering.transposed()};
    return run_tiles({job.b, job.a, job.words, turned}, tile_kernel);
  }
  // Loading a term costs about as much as multiplying it, and storing an entry several times more.
  const int threads =
      threads_for(static_cast<double>(m * n + m + n) * static_cast<double>(k + 4), grain);
  if (threads == 1 && greater(m, n) <= max_lines) return kernel(job);

  Grid grid = choose_grid(job, max_lines, threads);
  const int64_t depth = round_up(ceil_div(k, grid.k_parts), 16);  // whole tiles, for AMX
  if (grid.k_parts > 1) grid.k_parts = ceil_div(k, depth);
  const int64_t tiles = grid.down * grid.across;
  Buffer memory;
  if (grid.k_parts > 1) memory = allocate_host_scratch(grid.k_parts * m * n * sizeof(Accumulator));
  auto* k_parts = static_cast<Accumulator*>(memory.get());

  FirstOverflow overflow;
  const int64_t tasks = tiles * grid.k_parts;
  const int64_t batch = ceil_div(tasks, int64_t{64} * threads);
  std::atomic<int64_t> next = 0;
  parallel_team(threads, [&](int) {
    for (int64_t first = 0; (first = next.fetch_add(batch)) < tasks;) {
      for (int64_t task = first; task < lesser(first + batch, tasks); ++task) {
        const int64_t k_part = task / tiles;
        const int64_t row = task % tiles / grid.across * grid.height;
        const int64_t col = task % grid.across * grid.width;
        const Epilogue epilogue =
            k_parts == nullptr ? job.epilogue : job.epilogue.partial(k_parts, k_part);
        overflow.report(kernel({job.a.block(row, k_part * depth, grid.height, depth),
                                job.b.block(col, k_part * depth, grid.width, depth), job.words,
                                epilogue.block(row, col, grid.height, grid.width)}));
      }
    }
  });
  if (k_parts == nullptr) return overflow.lowest();
  return deliver_rows(job.epilogue, 0, m, [&](int64_t row, int64_t col) {
    Accumulator sum{};
    for (int64_t k_part = 0; k_part < grid.k_parts; ++k_part)
      sum += k_parts[(k_part * m + row) * n + col];
    return sum;
  });
}

}  // namespace breakeven::cpu
