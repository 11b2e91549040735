// Integer products on the ordinary cores, for shapes too small or thin to repay splitting.
#include <bit>

#include "cuda/direct_shallow.cuh"
#include "cuda/direct_tiles.cuh"

namespace breakeven::cuda {
namespace {

/// One thread an entry, for matrices that would leave a tile mostly empty.
template <int Words>
__global__ void __launch_bounds__(block_size)
    multiply_batch_entries(const __grid_constant__ DirectJob first, Batch batch,
                           OverflowReport overflow) {
  constexpr int loads_in_flight = 4;
  const auto rows = static_cast<unsigned>(first.a.rows);
  const auto cols = static_cast<unsigned>(first.b.rows);
  const unsigned entry = blockIdx.x * block_size + threadIdx.x;
  if (entry / cols / rows >= batch.count) return;
  const DirectJob job = batch.job(first, entry / cols / rows);
  Sum<Words> sum;
  for (int64_t at = 0; at < job.a.cols; at += loads_in_flight) {
    typename Sum<Words>::Word a[loads_in_flight];
    typename Sum<Words>::Word b[loads_in_flight];
    load_words(job.a, entry / cols % rows, at, job.a.col_stride, job.a.cols - at, a);
    load_words(job.b, entry % cols, at, job.b.col_stride, job.a.cols - at, b);
    BE_UNROLL
    for (int i = 0; i < loads_in_flight; ++i) sum.add(job, a[i], b[i]);
  }
  const decltype(sum.total()) total[] = {sum.total()};
  deliver(job.epilogue, overflow, entry / cols % rows, entry % cols, total);
}

/// How the threads of a block share entries: `readers` threads for each, which are neighbours
/// where the larger operand is dense along its lines.
struct Sharing {
  int readers;
  bool along_lines;
};

/// A thread multiplies one line of the larger operand by `Count` of the other.
template <int Words, int Count>
__global__ void __launch_bounds__(block_size)
    dot_products(const __grid_constant__ DirectJob job, Sharing sharing, SplitK split_k,
                 OverflowReport overflow) {
  constexpr int loads_in_flight = 8;
  const int entries = block_size / sharing.readers;
  const int reader = sharing.along_lines ? threadIdx.x % sharing.readers : threadIdx.x / entries;
  const int slot = sharing.along_lines ? threadIdx.x / sharing.readers : threadIdx.x % entries;
  // Entries that share a line of the larger operand are neighbours, and share it through the cache.
  const bool a_is_larger = job.a.rows >= job.b.rows;
  const ConstMatrix& larger = a_is_larger ? job.a : job.b;
  const ConstMatrix& smaller = a_is_larger ? job.b : job.a;
  const auto groups = static_cast<unsigned>(ceil_div(smaller.rows, Count));
  const unsigned number = sharing.along_lines ? blockIdx.x * entries + slot : blockIdx.x;
  const int64_t line = sharing.along_lines ? number / groups : number / groups * entries + slot;
  const int64_t first = number % groups * Count;
  const bool is_inside = line < larger.rows;

  Sum<Words> sums[Count];
  int64_t at = split_k.first() + reader;
  int64_t remaining = is_inside ? ceil_div(split_k.last(job) - at, sharing.readers) : 0;
  for (; remaining > 0; remaining -= loads_in_flight, at += loads_in_flight * sharing.readers) {
    typename Sum<Words>::Word mine[loads_in_flight];
    load_words(larger, line, at, sharing.readers * larger.col_stride, remaining, mine);
    BE_UNROLL
    for (int j = 0; j < Count; ++j) {
      typename Sum<Words>::Word other[loads_in_flight];
      load_words(smaller, lesser(first + j, smaller.rows - 1), at,
                 sharing.readers * smaller.col_stride, remaining, other);
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i)
        sums[j].add(job, a_is_larger ? mine[i] : other[i], a_is_larger ? other[i] : mine[i]);
    }
  }
  Sum<Words> totals[1][Count];
  BE_UNROLL
  for (int j = 0; j < Count; ++j) {
    totals[0][j].value = merge_across(sums[j].value, sharing.along_lines ? 1 : entries,
                                      sharing.along_lines ? sharing.readers : block_size,
                                      [](auto& mine, const auto& other) { mine += other; });
  }
  if (!is_inside || reader != 0) return;
  const auto count = static_cast<int>(lesser<int64_t>(smaller.rows - first, Count));
  split_k.deliver(
      job.epilogue, overflow,
      a_is_larger ? Patch{line, first, {}, {0, 1, count}} : Patch{first, line, {}, {1, 0, count}},
      totals);
}

/// Calls start(grid, split_k), with the inner axis cut where `blocks` alone would not fill the GPU.
template <class Start>
void with_split_k(const Queue& queue, const DirectJob& job, int64_t blocks, int64_t min_depth,
                  const Start& start) {
  const int64_t wanted =
      lesser(int64_t{queue.multiprocessors} * 4 / blocks, job.a.cols / min_depth);
  if (wanted <= 1) return start(dim3(blocks), SplitK{job.a.cols, nullptr});
  const int64_t depth = round_up(ceil_div(job.a.cols, wanted), warp_size);
  const auto count = static_cast<int>(ceil_div(job.a.cols, depth));
  const Buffer memory = queue.borrow(count * job.a.rows * job.b.rows * sizeof(Accumulator));
  auto* k_parts = static_cast<Accumulator*>(memory.get());
  start(dim3(blocks, count), SplitK{depth, k_parts});
  reduce_split_k(queue, k_parts, count, job.epilogue);
}

Sharing share(const ConstMatrix& larger) {
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int>(std::bit_ceil<uint64_t>(lesser(greater<int64_t>(wanted, 1), most)));
  };
  if (larger.is_row_major()) return {power_of_two(larger.cols / 16, block_size), true};
  const int for_few_lines = block_size / power_of_two(larger.rows, warp_size);
  return {power_of_two(larger.cols / 8, for_few_lines), false};
}

void visit_width(const DirectJob& job, const auto& visitor) {
  job.words == 0 ? visitor(std::integral_constant<int, 0>()) : visit_words(job.words, visitor);
}

template <int Words, class Shape>
void launch_tiles(const Queue& queue, const MultiplyJob& job) {
  const auto tiles = static_cast<unsigned>(Shape::tile.count(job));
  const DirectJob& first = job;
  if (job.batch.count > 1)
    return launch(queue, multiply_batch_tiles<Words, Shape>, job.batch.count * tiles, first,
                  job.batch, tiles, queue.overflow);
  // The partial sums of small tiles stay in the cache at any depth.
  const int64_t depth = Shape::tile == small_tile ? (Words > 1 ? 32 : 64) : least_k_part(job);
  with_split_k(queue, job, tiles, depth, [&](dim3 grid, const SplitK& split_k) {
    launch(queue, multiply_in_tiles<Words, Shape>, grid, first, split_k, queue.overflow);
  });
}

}  // namespace

void multiply_shallow(Backend& gpu, const MultiplyJob& job, int kept_lines) {
  const Queue& queue = queue_of(gpu);
  const Passing passing = Passing::of(job, kept_lines);
  visit_width(job, [&](auto words) {
    launch(queue, kept_lines == 4 ? pass_lines<0, 4> : pass_lines<decltype(words)::value, 1>,
           passing.blocks, DirectJob(job), passing, queue.overflow);
  });
}

void multiply_dots(Backend& gpu, const MultiplyJob& job, int lines) {
  const Queue& queue = queue_of(gpu);
  const ConstMatrix& larger = job.a.rows >= job.b.rows ? job.a : job.b;
  const Sharing sharing = share(larger);
  const int64_t blocks =
      ceil_div(larger.rows, block_size / sharing.readers) * ceil_div(job.fewer_lines(), lines);
  with_split_k(queue, job, blocks, int64_t{32} * sharing.readers,
               [&](dim3 grid, const SplitK& split_k) {
                 visit_width(job, [&](auto words) {
                   constexpr int count = decltype(words)::value;
                   launch(queue, lines == 4 ? dot_products<count, 4> : dot_products<count, 1>, grid,
                          DirectJob(job), sharing, split_k, queue.overflow);
                 });
               });
}

void multiply_tiles(Backend& gpu, const MultiplyJob& job, Tile tile) {
  const Queue& queue = queue_of(gpu);
  visit_width(job, [&](auto words) {
    constexpr int count = decltype(words)::value;
    if (tile == small_tile) return launch_tiles<count, SmallTile>(queue, job);
    tile == tall_tile ? launch_tiles<lesser(count, 1), TallTile>(queue, job)
                      : launch_tiles<lesser(count, 1), LargeTile>(queue, job);
  });
}

void multiply_entries(Backend& gpu, const MultiplyJob& job) {
  const Queue& queue = queue_of(gpu);
  visit_width(job, [&](auto words) {
    launch(queue, multiply_batch_entries<decltype(words)::value>,
           ceil_div(job.batch.count * job.a.rows * job.b.rows, block_size), DirectJob(job),
           job.batch, queue.overflow);
  });
}

}  // namespace breakeven::cuda
