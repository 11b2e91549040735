#include <bit>

#include "cuda/deliver.cuh"

namespace breakeven::cuda {
namespace {

constexpr int run_length = 4;

/// The row and column at which this thread's `length` neighbouring entries start.
__device__ std::array<int64_t, 2> run_of(const Sink& sink, int length) {
  const auto runs_per_row = static_cast<unsigned>(ceil_div(sink.out.cols, length));
  const unsigned run = blockIdx.x * block_size + threadIdx.x;
  return {run / runs_per_row, run % runs_per_row * length};
}

int64_t blocks_for_runs(const Sink& sink, int length) {
  return ceil_div(sink.out.rows * ceil_div(sink.out.cols, length), block_size);
}

/// A thread takes four neighbouring entries. Rows of products are padded, so it may read past the
/// end.
template <int Words, bool IsResidues>
__global__ void __launch_bounds__(block_size)
    join_products(const __grid_constant__ JoinJob job, OverflowReport overflow) {
  using Run = Pack<int32_t, run_length>;
  constexpr int loads_in_flight = 4;
  const Joining& joining = job.joining;
  const auto [row, col] = run_of(job.sink, run_length);
  if (row >= job.sink.out.rows) return;

  Wide<Words> sums[run_length];
  double quotients[run_length];
  BE_UNROLL
  for (int i = 0; i < run_length; ++i) {
    sums[i] = Wide<Words>::extend(joining.start);
    quotients[i] = joining.quotient_start;
  }
  const int32_t* source = static_cast<const int32_t*>(job.products) + row * job.row_stride + col;
  for (int first = 0; first < joining.products; first += loads_in_flight) {
    Run products[loads_in_flight];
    BE_UNROLL
    for (int p = 0; p < loads_in_flight; ++p, source += job.product_stride) {
      if (first + p < joining.products) products[p] = *reinterpret_cast<const Run*>(source);
    }
    BE_UNROLL
    for (int p = 0; p < loads_in_flight; ++p) {
      if (first + p >= joining.products) break;
      BE_UNROLL
      for (int i = 0; i < run_length; ++i) {
        joining.add(sums[i], first + p, products[p].at[i]);
        if constexpr (IsResidues) joining.add_quotient(quotients[i], first + p, products[p].at[i]);
      }
    }
  }
  BE_UNROLL
  for (int i = 0; i < run_length; ++i) {
    if constexpr (IsResidues) {
      joining.reduce(sums[i], quotients[i]);
    } else if (job.row_terms != nullptr && col + i < job.sink.out.cols) {
      sums[i].add_multiple(job.row_terms[row], 1);
      sums[i].add_multiple(job.col_terms[col + i], 1);
    }
  }
  deliver<true>(job.sink, overflow, row, col, sums);
}

template <int Words>
constexpr int byte_run_length = Words == 1 ? 8 : 4;

/// The same for residues that are bytes.
template <int Words>
__global__ void __launch_bounds__(block_size, 3)
    join_bytes(const __grid_constant__ JoinJob job, const __grid_constant__ ByteJoining joining,
               OverflowReport overflow) {
  constexpr int length = byte_run_length<Words>;
  constexpr int loads_in_flight = Words == 1 ? 8 : 16;
  using Run = Pack<uint32_t, length / 4>;
  const auto [row, col] = run_of(job.sink, length);
  if (row >= job.sink.out.rows) return;

  ByteJoining::Limbs<Words> sums[length];
  BE_UNROLL
  for (auto& sum : sums) sum = joining.begin<Words>();
  const auto* source = static_cast<const uint8_t*>(job.products) + row * job.row_stride + col;
  BE_UNROLL
  for (int first = 0; first < max_moduli; first += loads_in_flight) {
    if (first >= joining.products) break;
    Run bytes[loads_in_flight] = {};
    BE_UNROLL
    for (int p = 0; p < lesser(loads_in_flight, max_moduli - first);
         ++p, source += job.product_stride) {
      if (first + p < joining.products) bytes[p] = *reinterpret_cast<const Run*>(source);
    }
    BE_UNROLL
    for (int p = 0; p < lesser(loads_in_flight, max_moduli - first); p += 2) {
      if (first + p >= joining.products) break;
      BE_UNROLL
      for (int i = 0; i < length; ++i) {
        const uint32_t two_entries =
            __byte_perm(bytes[p].at[i / 4], bytes[p + 1].at[i / 4], i % 4 < 2 ? 0x5140 : 0x7362);
        joining.add(sums[i], (first + p) / 2, two_entries, i % 2 == 1);
      }
    }
  }
  Wide<Words> totals[length];
  BE_UNROLL
  for (int i = 0; i < length; ++i) totals[i] = joining.total<Words>(sums[i]);
  deliver<true>(job.sink, overflow, row, col, totals);
}

/// The doubles are dense, and hold whole numbers.
__global__ void deliver_doubles(const double* values, const __grid_constant__ Sink sink,
                                OverflowReport overflow) {
  const auto [row, col] = run_of(sink, run_length);
  if (row >= sink.out.rows) return;
  Wide<1> whole[run_length];
  BE_UNROLL
  for (int i = 0; i < run_length; ++i) {
    const double value = values[row * sink.out.cols + lesser(col + i, sink.out.cols - 1)];
    whole[i] = Wide<1>::from_bits(static_cast<int64_t>(value));
  }
  deliver(sink, overflow, row, col, whole);
}

/// A block takes `block_size / readers` entries, and that many readers share each one's slices.
__global__ void deliver_slices(const Accumulator* slices, int count, int readers,
                               const __grid_constant__ Sink sink, OverflowReport overflow) {
  const int64_t entries = sink.out.rows * sink.out.cols;
  const int slots = block_size / readers;
  const int reader = threadIdx.x / slots;
  const int64_t entry = int64_t{blockIdx.x} * slots + threadIdx.x % slots;
  Accumulator sum{};
  for (int slice = reader; entry < entries && slice < count; slice += readers)
    sum += slices[slice * entries + entry];
  const Accumulator total[] = {merge_across(
      sum, slots, block_size, [](Accumulator& mine, const Accumulator& other) { mine += other; })};
  if (reader == 0 && entry < entries)
    deliver(sink, overflow, entry / sink.out.cols, entry % sink.out.cols, total);
}

}  // namespace

void join(const Queue& queue, const JoinJob& job) {
  visit_words(job.words, [&](auto words) {
    constexpr int count = decltype(words)::value;
    if (job.dtype == DType::uint8) {
      return launch(queue, join_bytes<count>, blocks_for_runs(job.sink, byte_run_length<count>),
                    job, ByteJoining::of(job.joining.products), queue.overflow);
    }
    launch(queue,
           job.joining.is_residues ? join_products<count, true> : join_products<count, false>,
           blocks_for_runs(job.sink, run_length), job, queue.overflow);
  });
}

void join_doubles(const Queue& queue, const double* values, const Sink& sink) {
  launch(queue, deliver_doubles, blocks_for_runs(sink, run_length), values, sink, queue.overflow);
}

void join_slices(const Queue& queue, const Accumulator* slices, int count, const Sink& sink) {
  const auto readers = static_cast<int>(std::bit_floor<unsigned>(std::clamp(count / 4, 1, 64)));
  launch(queue, deliver_slices, ceil_div(sink.out.rows * sink.out.cols, block_size / readers),
         slices, count, readers, sink, queue.overflow);
}

}  // namespace breakeven::cuda
