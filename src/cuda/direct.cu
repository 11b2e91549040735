// Integer products on the ordinary cores, for shapes too small or thin to repay splitting.
#include <bit>

#include "cuda/deliver.cuh"
#include "cuda/strips.cuh"

namespace breakeven::cuda {
namespace {

/// A sum in 32 bits (Words = 0) or in whole words.
template <int Words>
struct Sum {
  using Word = uint64_t;
  Wide<Words> value{};

  __device__ void add(const DirectJob& job, Word a, Word b) {
    value.add_product(a, job.a.dtype != DType::uint64, b, job.b.dtype != DType::uint64);
  }
  __device__ Wide<Words> total() const { return value; }
};

template <>
struct Sum<0> {
  using Word = uint32_t;
  uint32_t value = 0;

  __device__ void add(const DirectJob& /*job*/, Word a, Word b) { value += a * b; }
  __device__ Wide<1> total() const { return Wide<1>::from_bits(static_cast<int32_t>(value)); }
};

/// Blocks with the same blockIdx.y share one slice of the inner axis.
struct Slicing {
  int64_t depth;
  Accumulator* slices;  ///< null where there is only one

  __device__ int64_t first() const { return blockIdx.y * depth; }
  __device__ int64_t last(const DirectJob& job) const {
    return lesser(first() + depth, job.a.cols);
  }

  template <int Count, int Words>
  __device__ void deliver(const Sink& sink, const OverflowReport& overflow, int64_t row,
                          int64_t col, const Wide<Words> (&values)[Count]) const {
    if (slices == nullptr) return cuda::deliver(sink, overflow, row, col, values);
    Accumulator* kept = sink.slice(slices, blockIdx.y).carry.sums + row * sink.out.cols + col;
    BE_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (col + i < sink.out.cols) kept[i] = Accumulator::extend(values[i]);
    }
  }
};

/// Reads `Count` elements from (line, col) in equal steps. Those from `valid` on are zero.
template <int Count, class Word>
__device__ void load_words(const ConstMatrix& lines, int64_t line, int64_t col, int64_t step,
                           int64_t valid, Word (&words)[Count]) {
  const auto count = static_cast<int>(lesser<int64_t>(valid, Count));
  visit_integer(lines.dtype, [&](auto tag) {
    const auto* source = lines.at<BE_TYPE(tag)>(line, col);
    BE_UNROLL
    for (int i = 0; i < Count; ++i, source += step) {
      words[i] = i < count ? static_cast<Word>(value_of(*source)) : 0;
    }
  });
}

constexpr int tile_depth = 16;
constexpr int lines_at_once = block_size / tile_depth;

/// A block's tile of the result: `Across` threads to a row, each with a square patch of entries.
template <int Across, int Patch>
struct TileShape {
  static constexpr int across = Across;
  static constexpr int patch = Patch;
  static constexpr int height = block_size / Across * Patch;
  static constexpr int width = Across * Patch;

  static int64_t count(const DirectJob& job) {
    return ceil_div(job.a.rows, height) * ceil_div(job.b.rows, width);
  }
};
using LargeTile = TileShape<16, 4>;
using TallTile = TileShape<8, 4>;
using SmallTile = TileShape<16, 2>;

/// Calls visitor(shape) with the one that the result fills best. Wide sums need the registers.
template <int Words>
void visit_tile_shape(const DirectJob& job, const auto& visitor) {
  if constexpr (Words <= 1) {
    if (job.b.rows > TallTile::width) return visitor(LargeTile());
    if (job.a.rows > LargeTile::height) return visitor(TallTile());
  }
  visitor(SmallTile());
}

/// A thread's share of a tile of lines on its way to shared memory, where it is [col][line].
template <class Word, int Lines>
struct TileLoader {
  using Tile = Word[tile_depth][Lines + 4];
  Word words[Lines / lines_at_once];

  __device__ static int line(const ConstMatrix& lines) {
    return lines.is_row_major() ? threadIdx.x / tile_depth : threadIdx.x % lines_at_once;
  }
  __device__ static int col(const ConstMatrix& lines) {
    return lines.is_row_major() ? threadIdx.x % tile_depth : threadIdx.x / lines_at_once;
  }

  __device__ void fetch(const ConstMatrix& lines, int64_t first_line, int64_t first, int64_t last) {
    const int64_t mine = first_line + line(lines);
    const int64_t valid =
        first + col(lines) < last ? ceil_div(lines.rows - mine, lines_at_once) : 0;
    load_words(lines, mine, first + col(lines), lines_at_once * lines.row_stride, valid, words);
  }
  __device__ void store(const ConstMatrix& lines, Tile& tile) const {
    BE_UNROLL
    for (int i = 0; i < Lines / lines_at_once; ++i)
      tile[col(lines)][line(lines) + i * lines_at_once] = words[i];
  }
};

template <int Words, class Shape>
__device__ __forceinline__ void multiply_tile(const DirectJob& job, unsigned tile,
                                              const Slicing& slicing,
                                              const OverflowReport& overflow) {
  constexpr int side = Shape::patch;
  using Word = typename Sum<Words>::Word;
  using ALoader = TileLoader<Word, Shape::height>;
  using BLoader = TileLoader<Word, Shape::width>;
  using Run = Pack<Word, side>;
  __shared__ __align__(16) typename ALoader::Tile a_tile;
  __shared__ __align__(16) typename BLoader::Tile b_tile;
  const auto across = static_cast<unsigned>(ceil_div(job.b.rows, Shape::width));
  const int64_t first_row = int64_t{tile / across} * Shape::height;
  const int64_t first_col = int64_t{tile % across} * Shape::width;
  const int my_row = threadIdx.x / Shape::across * side;
  const int my_col = threadIdx.x % Shape::across * side;
  const int64_t last = slicing.last(job);

  Sum<Words> sums[side][side];
  ALoader a_next;
  BLoader b_next;
  // Each round multiplies one chunk while the next is on its way from memory.
  for (int64_t next = slicing.first();; next += tile_depth) {
    if (next < last) {
      a_next.fetch(job.a, first_row, next, last);
      b_next.fetch(job.b, first_col, next, last);
    }
    if (next > slicing.first() && first_row + my_row < job.a.rows) {
      const auto depth = static_cast<int>(lesser<int64_t>(tile_depth, last - next + tile_depth));
#pragma unroll 4
      for (int p = 0; p < depth; ++p) {
        const Run a = *reinterpret_cast<const Run*>(&a_tile[p][my_row]);
        const Run b = *reinterpret_cast<const Run*>(&b_tile[p][my_col]);
        BE_UNROLL
        for (int i = 0; i < side * side; ++i) {
          sums[i / side][i % side].add(job, a.at[i / side], b.at[i % side]);
        }
      }
    }
    if (next >= last) break;
    __syncthreads();
    a_next.store(job.a, a_tile);
    b_next.store(job.b, b_tile);
    __syncthreads();
  }

  BE_UNROLL
  for (int i = 0; i < side; ++i) {
    const int64_t row = first_row + my_row + i;
    if (row >= job.a.rows || first_col + my_col >= job.b.rows) return;
    decltype(sums[0][0].total()) totals[side];
    BE_UNROLL
    for (int j = 0; j < side; ++j) totals[j] = sums[i][j].total();
    slicing.deliver(job.sink, overflow, row, first_col + my_col, totals);
  }
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_tiles(const __grid_constant__ DirectJob job, Slicing slicing,
                   OverflowReport overflow) {
  multiply_tile<Words, Shape>(job, blockIdx.x, slicing, overflow);
}

template <int Words, class Shape>
__global__ void __launch_bounds__(block_size)
    multiply_batch_tiles(const __grid_constant__ DirectJob first, Batch batch, unsigned tiles_each,
                         OverflowReport overflow) {
  multiply_tile<Words, Shape>(batch.job(first, blockIdx.x / tiles_each), blockIdx.x % tiles_each,
                              {first.a.cols, nullptr}, overflow);
}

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

constexpr int shallow_strip = 8;

/// For a short inner axis, where finding an entry costs more than computing it.
template <int Words>
__global__ void __launch_bounds__(block_size)
    multiply_strips(const __grid_constant__ DirectJob job, const __grid_constant__ Strips<3> strips,
                    OverflowReport overflow) {
  const auto strip = strips.mine();
  const int64_t row = strip.starts[1];
  const int64_t col = strip.starts[2];
  Sum<Words> sums[shallow_strip];
  for (int p = 0; p < job.a.cols; ++p) {
    typename Sum<Words>::Word a[shallow_strip];
    typename Sum<Words>::Word b[shallow_strip];
    load_words(job.a, row, p, strips.step(1) * job.a.row_stride, strip.count, a);
    load_words(job.b, col, p, strips.step(2) * job.b.row_stride, strip.count, b);
    BE_UNROLL
    for (int i = 0; i < shallow_strip; ++i) sums[i].add(job, a[i], b[i]);
  }
  BE_UNROLL
  for (int i = 0; i < shallow_strip; ++i) {
    const decltype(sums[i].total()) total[] = {sums[i].total()};
    if (i < strip.count)
      deliver(job.sink, overflow, row + i * strips.step(1), col + i * strips.step(2), total);
  }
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
  using Total = decltype(sums[0].total());
  Total totals[Count];
  BE_UNROLL
  for (int j = 0; j < Count; ++j) {
    totals[j] = merge_across(sums[j].total(), sharing.along_lines ? 1 : entries,
                             sharing.along_lines ? sharing.readers : block_size,
                             [](auto& mine, const auto& other) { mine += other; });
  }
  if (!is_inside || reader != 0) return;
  if (a_is_larger) return slicing.deliver(job.sink, overflow, line, first, totals);
  BE_UNROLL
  for (int j = 0; j < Count; ++j) {
    const Total total[] = {totals[j]};
    if (first + j < smaller.rows) slicing.deliver(job.sink, overflow, first + j, line, total);
  }
}

/// Calls start(grid, slicing), with the inner axis cut where `blocks` alone would not fill the GPU.
template <class Start>
void sliced(const Queue& queue, const DirectJob& job, int64_t blocks, int64_t min_depth,
            const Start& start) {
  const int64_t wanted =
      lesser(int64_t{queue.multiprocessors} * 4 / blocks, job.a.cols / min_depth);
  if (wanted <= 1) return start(dim3(blocks), Slicing{job.a.cols, nullptr});
  const int64_t depth = round_up(ceil_div(job.a.cols, wanted), 64);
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
  if (few > 1 && few * job.a.cols <= 12 && few <= 12) {
    const Matrix& out = job.sink.out;
    const Dims places{out.row_stride, out.col_stride};
    const Dims rows{1, 0};
    const Dims cols{0, 1};
    const Strips strips(Loop<3>({out.rows, out.cols}, {&places, &rows, &cols}), shallow_strip);
    return launch(queue, multiply_strips<Words>, strips.blocks(), job, strips, queue.overflow);
  }
  // With 32-bit sums, even a tile that is mostly empty beats reading the smaller operand so often.
  if (few > 8 || (Words == 0 && few > 4 && greater(job.a.rows, job.b.rows) >= TallTile::height)) {
    return visit_tile_shape<Words>(job, [&](auto shape) {
      // Slices this deep keep the partial sums smaller than the operands.
      sliced(queue, job, shape.count(job), greater<int64_t>(128, 4 * few),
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
  visit_tile_shape<Words>(job, [&](auto shape) {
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
