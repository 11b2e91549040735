// Integer products on the ordinary cores, for shapes too small or thin to repay splitting.
#include <bit>

#include "backend/direct_kernels.hpp"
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
  deliver(job.sink, overflow, entry / cols % rows, entry % cols, total);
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
    multiply_dots(const __grid_constant__ DirectJob job, Sharing sharing, Slicing slicing,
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
  int64_t at = slicing.first() + reader;
  int64_t remaining = is_inside ? ceil_div(slicing.last(job) - at, sharing.readers) : 0;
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
  slicing.deliver(
      job.sink, overflow,
      a_is_larger ? Patch{line, first, {}, {0, 1, count}} : Patch{first, line, {}, {1, 0, count}},
      totals);
}

/// Calls start(grid, slicing), with the inner axis cut where `blocks` alone would not fill the GPU.
template <class Start>
void sliced(const Queue& queue, const DirectJob& job, int64_t blocks, int64_t min_depth,
            const Start& start) {
  const int64_t wanted =
      lesser(int64_t{queue.multiprocessors} * 4 / blocks, job.a.cols / min_depth);
  if (wanted <= 1) return start(dim3(blocks), Slicing{job.a.cols, nullptr});
  const int64_t depth = round_up(ceil_div(job.a.cols, wanted), warp_size);
  const auto count = static_cast<int>(ceil_div(job.a.cols, depth));
  const Buffer memory = queue.borrow(count * job.a.rows * job.b.rows * sizeof(Accumulator));
  auto* slices = static_cast<Accumulator*>(memory.get());
  start(dim3(blocks, count), Slicing{depth, slices});
  join_slices(queue, slices, count, job.sink);
}

Sharing share(const ConstMatrix& larger) {
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int>(std::bit_ceil<uint64_t>(lesser(greater<int64_t>(wanted, 1), most)));
  };
  if (larger.is_row_major()) return {power_of_two(larger.cols / 16, block_size), true};
  const int for_few_lines = block_size / power_of_two(larger.rows, warp_size);
  return {power_of_two(larger.cols / 8, for_few_lines), false};
}

template <int Words>
void multiply(const Queue& queue, const DirectJob& job) {
  const int64_t few = lesser(job.a.rows, job.b.rows);
  const DirectKernel kernel = direct_kernel_for(job.a.rows, job.a.cols, job.b.rows, Words);
  if (kernel == DirectKernel::shallow) {
    const auto start = [&](auto kept) {
      const Passing passing = Passing::of(job, kept);
      launch(queue, multiply_shallow<Words, decltype(kept)::value>, passing.blocks, job, passing,
             queue.overflow);
    };
    // Only 32-bit sums leave registers for several lines. They save loads but scatter the stores,
    // which repays only where stores are not the limit.
    const bool is_bound_by_loads = job.b.rows >= long_result_row && (job.a.cols > 2 || few < 32);
    if (Words == 0 && (is_bound_by_loads || (size_of(job.sink.out.dtype) == 1 && job.b.rows >= 64)))
      return start(std::integral_constant<int, Words == 0 ? 4 : 1>());
    return start(std::integral_constant<int, 1>());
  }
  if (kernel == DirectKernel::tiles) {
    // Slices this deep keep the partial sums smaller than the operands. Those of small tiles stay
    // in the cache at any depth.
    const int64_t deep = greater<int64_t>(128, 4 * few);
    return visit_tile_shape<Words>(
        queue, job, greater<int64_t>(1, job.a.cols / deep), [&](auto shape) {
          const bool is_small = std::is_same_v<decltype(shape), SmallTile>;
          sliced(queue, job, shape.count(job), is_small ? (Words > 1 ? 32 : 64) : deep,
                 [&](dim3 grid, const Slicing& slicing) {
                   launch(queue, multiply_tiles<Words, decltype(shape)>, grid, job, slicing,
                          queue.overflow);
                 });
        });
  }
  const ConstMatrix& larger = job.a.rows >= job.b.rows ? job.a : job.b;
  const Sharing sharing = share(larger);
  sliced(queue, job,
         ceil_div(larger.rows, block_size / sharing.readers) * (few < 3 ? few : ceil_div(few, 4)),
         int64_t{32} * sharing.readers, [&](dim3 grid, const Slicing& slicing) {
           launch(queue, few < 3 ? multiply_dots<Words, 1> : multiply_dots<Words, 4>, grid, job,
                  sharing, slicing, queue.overflow);
         });
}

template <int Words>
void multiply(const Queue& queue, const DirectJob& job, const Batch& batch) {
  if (lesser(job.a.rows, job.b.rows) <= SmallTile::width / 2) {
    return launch(queue, multiply_batch_entries<Words>,
                  ceil_div(batch.count * job.a.rows * job.b.rows, block_size), job, batch,
                  queue.overflow);
  }
  visit_tile_shape<Words>(queue, job, batch.count, [&](auto shape) {
    const auto tiles = static_cast<unsigned>(shape.count(job));
    launch(queue, multiply_batch_tiles<Words, decltype(shape)>, batch.count * tiles, job, batch,
           tiles, queue.overflow);
  });
}

}  // namespace

void multiply_direct_batch(const Queue& queue, const DirectJob& job, const Batch& batch) {
  if (job.words == 0) return multiply<0>(queue, job, batch);
  visit_words(job.words, [&](auto words) { multiply<decltype(words)::value>(queue, job, batch); });
}

void multiply_direct(const Queue& queue, const DirectJob& job) {
  if (job.words == 0) return multiply<0>(queue, job);
  visit_words(job.words, [&](auto words) { multiply<decltype(words)::value>(queue, job); });
}

}  // namespace breakeven::cuda
