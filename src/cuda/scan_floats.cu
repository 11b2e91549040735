// The guard's two passes over every line. Sums are merged in a fixed order, so bits repeat.
#include <utility>

#include "cuda/device.cuh"

namespace breakeven::cuda {
namespace {

constexpr int loads_in_flight = 16;
constexpr int max_splits = 64;
constexpr int max_summaries = 128;

/// One operand's lines, each cut into splits that different blocks read.
struct Scan {
  ConstMatrix lines;
  bool along_lines;  ///< a warp reads along one line, else across 32 lines
  int64_t groups;    ///< of as many lines as a block takes
  int splits;
  int64_t split_depth;
  LineSize* sizes;  ///< [split][line], like spreads
  LineSpread* spreads;
  double* norms;
  FloatSummary* summaries;

  template <class Part>
  __device__ Part total(const Part* parts, int64_t line) const {
    Part whole;
    for (int split = 0; split < splits; ++split) whole.merge(parts[split * lines.rows + line]);
    return whole;
  }
};

using Scans = std::array<Scan, 2>;

template <class Float, class Part>
__global__ void __launch_bounds__(block_size, 4) scan_splits(const __grid_constant__ Scans scans) {
  constexpr bool is_second_pass = std::is_same_v<Part, LineSpread>;
  // The second pass runs backwards, and so starts on what the first left in the cache.
  const Scan& scan = scans[is_second_pass ? 1 - blockIdx.y : blockIdx.y];
  const int64_t blocks = scan.groups * scan.splits;
  if (blockIdx.x >= blocks) return;
  const int64_t block = is_second_pass ? blocks - 1 - blockIdx.x : blockIdx.x;
  const int warp = threadIdx.x / warp_size;
  const int lane = threadIdx.x % warp_size;
  const int64_t split = block / scan.groups;
  const int64_t group = block % scan.groups;
  const int64_t line = scan.along_lines ? group * block_warps + warp : group * warp_size + lane;
  const int reader = scan.along_lines ? lane : warp;
  const int readers = scan.along_lines ? warp_size : block_warps;

  Part part;
  if (line < scan.lines.rows) {
    double inverse_mean = 0;
    if constexpr (is_second_pass) {
      inverse_mean = scan.total(scan.sizes, line).inverse_mean(scan.lines.cols);
    }
    const auto add = [&](const auto& elements) {
      if constexpr (is_second_pass) {
        BE_UNROLL
        for (size_t i = 0; i < elements.size(); ++i) part.add(elements[i], inverse_mean);
      } else {
        part.add(elements);
      }
    };
    const int64_t first = split * scan.split_depth + reader;
    const int64_t last = lesser((split + 1) * scan.split_depth, scan.lines.cols);
    const int64_t step = readers * scan.lines.col_stride;
    const Float* source = scan.lines.at<Float>(line, first);
    int64_t remaining = ceil_div(last - first, readers);
    for (; remaining >= loads_in_flight; remaining -= loads_in_flight) {
      std::array<Float, loads_in_flight> elements;
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i, source += step) elements[i] = *source;
      add(elements);
    }
    for (; remaining > 0; --remaining, source += step) add(std::array<Float, 1>{*source});
  }
  part = merge_across(part, scan.along_lines ? 1 : warp_size,
                      scan.along_lines ? warp_size : block_size,
                      [](Part& mine, const Part& other) { mine.merge(other); });
  if (reader != 0 || line >= scan.lines.rows) return;
  if constexpr (is_second_pass) {
    scan.spreads[split * scan.lines.rows + line] = part;
  } else {
    scan.sizes[split * scan.lines.rows + line] = part;
  }
}

__global__ void summarise(const __grid_constant__ Scans scans,
                          const __grid_constant__ NormLimits limits) {
  const Scan& scan = scans[blockIdx.y];
  FloatSummary summary;
  for (int64_t line = thread_number(); line < scan.lines.rows; line += thread_total()) {
    scan.norms[line] = summary.add(scan.total(scan.sizes, line), scan.total(scan.spreads, line),
                                   scan.lines.cols, limits);
  }
  summary = merge_across(summary, 1, block_size,
                         [](FloatSummary& mine, const FloatSummary& other) { mine.merge(other); });
  if (threadIdx.x == 0) scan.summaries[blockIdx.x] = summary;
}

Scan lay_out(const Queue& queue, const ConstMatrix& lines) {
  Scan scan{.lines = lines, .along_lines = lines.is_row_major()};
  scan.groups = ceil_div(lines.rows, scan.along_lines ? block_warps : warp_size);
  const int64_t round = (scan.along_lines ? warp_size : block_warps) * loads_in_flight;
  const int64_t wanted = ceil_div(int64_t{queue.multiprocessors} * 16, scan.groups);
  scan.split_depth = round_up(ceil_div(lines.cols, lesser<int64_t>(wanted, max_splits)), 2 * round);
  scan.splits = static_cast<int>(ceil_div(lines.cols, scan.split_depth));
  return scan;
}

}  // namespace

std::array<FloatSummary, 2> scan_floats(const Queue& queue, const ConstMatrix& a,
                                        const ConstMatrix& b, double* norms) {
  static_assert(2 * max_summaries * sizeof(FloatSummary) <= Queue::mailbox_bytes);
  Scans scans{lay_out(queue, a), lay_out(queue, b)};
  const int64_t parts = scans[0].splits * a.rows + scans[1].splits * b.rows;
  const Buffer memory = queue.borrow(parts * (sizeof(LineSize) + sizeof(LineSpread)));
  auto* sizes = static_cast<LineSize*>(memory.get());
  auto* spreads = reinterpret_cast<LineSpread*>(sizes + parts);
  auto* summaries = static_cast<FloatSummary*>(queue.mailbox);
  int64_t blocks = 0;
  for (Scan& scan : scans) {
    scan.sizes = std::exchange(sizes, sizes + scan.splits * scan.lines.rows);
    scan.spreads = std::exchange(spreads, spreads + scan.splits * scan.lines.rows);
    scan.norms = std::exchange(norms, norms + scan.lines.rows);
    scan.summaries = std::exchange(summaries, summaries + max_summaries);
    blocks = greater(blocks, scan.groups * scan.splits);
  }

  visit_float(a.dtype, [&](auto tag) {
    launch(queue, scan_splits<BE_TYPE(tag), LineSize>, dim3(blocks, 2), scans);
    launch(queue, scan_splits<BE_TYPE(tag), LineSpread>, dim3(blocks, 2), scans);
  });
  const auto count = lesser<unsigned>(max_summaries, blocks_for(queue, greater(a.rows, b.rows)));
  launch(queue, summarise, dim3(count, 2), scans, norm_limits(a.cols));
  queue.wait();

  std::array<FloatSummary, 2> result;
  for (int operand = 0; operand < 2; ++operand) {
    for (unsigned i = 0; i < count; ++i) result[operand].merge(scans[operand].summaries[i]);
  }
  return result;
}

}  // namespace breakeven::cuda
