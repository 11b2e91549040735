#include <limits>

#include "cuda/device.cuh"

namespace breakeven::cuda {
namespace {

constexpr int packs_per_lane = 4;

/// The ends of a range as bits, which the host reads by the operand's type.
struct Ends {
  uint64_t low;
  uint64_t high;
};

/// What a warp takes at a time: a stretch of one row, or several short rows.
struct Stretches {
  int rows;
  int64_t per_row;
  int64_t count;
};

/// A lane reads 16 bytes at once where the layout allows.
template <class Element>
__global__ void find_ends(ConstMatrix matrix, Stretches stretches, Ends* block_ends) {
  using Value = ValueType<Element>;
  // Narrow types are compared as 32 bits, which the hardware has.
  using Word = std::conditional_t<sizeof(Value) < 4, int32_t, Value>;
  constexpr int width = 16 / sizeof(Element);
  constexpr int stretch = warp_size * packs_per_lane * width;
  using Run = Pack<Element, width>;

  const int lane = threadIdx.x % warp_size;
  const Word any = value_of(*matrix.at<Element>(0, 0));
  std::array<Word, 2> ends{any, any};
  const auto include = [&](Element element) {
    ends = {lesser<Word>(ends[0], value_of(element)), greater<Word>(ends[1], value_of(element))};
  };
  for (int64_t item = thread_number() / warp_size; item < stretches.count;
       item += thread_total() / warp_size) {
    const int64_t band = matrix.rows == 1 ? 0 : item / stretches.per_row;
    const int64_t row = band * stretches.rows;
    const int64_t col = (item - band * stretches.per_row) * stretch;
    const Element* start = matrix.at<Element>(row, col);
    const auto count = static_cast<int>(lesser<int64_t>(stretch, matrix.cols - col));
    if (count == stretch && matrix.col_stride == 1 && is_aligned_for<Run>(start)) {
      Run runs[packs_per_lane];
      BE_UNROLL
      for (int i = 0; i < packs_per_lane; ++i) {
        runs[i] = reinterpret_cast<const Run*>(start)[i * warp_size + lane];
      }
      BE_UNROLL
      for (int i = 0; i < packs_per_lane * width; ++i) include(runs[i / width].at[i % width]);
    } else if (stretches.rows > 1) {
      const auto total =
          static_cast<unsigned>(lesser<int64_t>(stretches.rows, matrix.rows - row) * count);
#pragma unroll 4
      for (unsigned i = lane; i < total; i += warp_size)
        include(start[i / count * matrix.row_stride + i % count * matrix.col_stride]);
    } else {
#pragma unroll 4
      for (int i = lane; i < count; i += warp_size) include(start[i * matrix.col_stride]);
    }
  }
  ends = merge_across(ends, 1, block_size, [](auto& mine, const auto& other) {
    mine = {lesser(mine[0], other[0]), greater(mine[1], other[1])};
  });
  if (threadIdx.x == 0) {
    block_ends[blockIdx.x] = {static_cast<uint64_t>(ends[0]), static_cast<uint64_t>(ends[1])};
  }
}

constexpr int64_t max_blocks = Queue::mailbox_bytes / 2 / sizeof(Ends);

/// Returns the number of blocks, each of which reports its own ends.
unsigned start_scan(const Queue& queue, const ConstMatrix& operand, Ends* block_ends) {
  const ConstMatrix matrix = operand.in_memory_order();
  const int64_t per_row =
      ceil_div(matrix.cols * size_of(matrix.dtype), warp_size * packs_per_lane * 16);
  const auto rows = static_cast<int>(matrix.cols < 2 * warp_size ? 8 * warp_size / matrix.cols : 1);
  const Stretches stretches{rows, per_row, ceil_div(matrix.rows, rows) * per_row};
  const unsigned blocks =
      lesser<unsigned>(max_blocks, blocks_for(queue, stretches.count * warp_size));
  visit_integer(matrix.dtype, [&](auto tag) {
    launch(queue, find_ends<BE_TYPE(tag)>, blocks, matrix, stretches, block_ends);
  });
  return blocks;
}

Range collect(const Ends* block_ends, unsigned blocks, DType dtype) {
  const auto value = [&](uint64_t bits) {
    return dtype == DType::uint64 ? Int128{bits} : Int128{static_cast<int64_t>(bits)};
  };
  Range range{value(block_ends[0].low), value(block_ends[0].high)};
  for (unsigned i = 1; i < blocks; ++i) {
    range = range.joined({value(block_ends[i].low), value(block_ends[i].high)});
  }
  return range;
}

}  // namespace

std::array<Range, 2> scan_integers(const Queue& queue, const ConstMatrix& a, const ConstMatrix& b) {
  auto* a_ends = static_cast<Ends*>(queue.mailbox);
  Ends* b_ends = a_ends + max_blocks;
  const unsigned a_blocks = start_scan(queue, a, a_ends);
  const unsigned b_blocks = start_scan(queue, b, b_ends);
  queue.wait();
  return {collect(a_ends, a_blocks, a.dtype), collect(b_ends, b_blocks, b.dtype)};
}

}  // namespace breakeven::cuda
