#include <bit>

#include "cuda/deliver.cuh"

namespace breakeven::cuda {
namespace {

constexpr int run_length = 4;

/// The row and column at which this thread's `length` neighbouring entries start.
__device__ std::array<int64_t, 2> run_of(const Epilogue& epilogue, int length) {
  const auto runs_per_row = static_cast<unsigned>(ceil_div(epilogue.out.cols, length));
  const unsigned run = blockIdx.x * block_size + threadIdx.x;
  return {run / runs_per_row, run % runs_per_row * length};
}

int64_t blocks_for_runs(const Epilogue& epilogue, int length) {
  return ceil_div(epilogue.out.rows * ceil_div(epilogue.out.cols, length), block_size);
}

/// A thread takes four neighbouring entries. Rows of products are padded, so it may read past the
/// end.
template <int Words, bool IsResidues>
__global__ void __launch_bounds__(block_size)
    join_products(const __grid_constant__ JoinJob job, OverflowReport overflow) {
  using Run = Pack<int32_t, run_length>;
  constexpr int loads_in_flight = 4;
  const Joining& joining = job.joining;
  const auto [row, col] = run_of(job.epilogue, run_length);
  if (row >= job.epilogue.out.rows) return;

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
    } else if (job.row_terms != nullptr && col + i < job.epilogue.out.cols) {
      sums[i].add_multiple(job.row_terms[row], 1);
      sums[i].add_multiple(job.col_terms[col + i], 1);
    }
  }
  deliver<true>(job.epilogue, overflow, row, col, sums);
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
  const auto [row, col] = run_of(job.epilogue, length);
  if (row >= job.epilogue.out.rows) return;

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
  deliver<true>(job.epilogue, overflow, row, col, totals);
}

/// The doubles are dense, and hold whole numbers.
__global__ void deliver_doubles(const double* values, const __grid_constant__ Epilogue epilogue,
                                OverflowReport overflow) {
  const auto [row, col] = run_of(epilogue, run_length);
  if (row >= epilogue.out.rows) return;
  Wide<1> whole[run_length];
  BE_UNROLL
  for (int i = 0; i < run_length; ++i) {
    const double value = values[row * epilogue.out.cols + lesser(col + i, epilogue.out.cols - 1)];
    whole[i] = Wide<1>::from_bits(static_cast<int64_t>(value));
  }
  deliver(epilogue, overflow, row, col, whole);
}

/// A block takes `block_size / readers` entries, and that many readers share each one's parts.
__global__ void add_k_parts(const Accumulator* k_parts, int count, int readers,
                            const __grid_constant__ Epilogue epilogue, OverflowReport overflow) {
  const int64_t entries = epilogue.out.rows * epilogue.out.cols;
  const int slots = block_size / readers;
  const int reader = threadIdx.x / slots;
  const int64_t entry = int64_t{blockIdx.x} * slots + threadIdx.x % slots;
  Accumulator sum{};
  for (int k_part = reader; entry < entries && k_part < count; k_part += readers)
    sum += k_parts[k_part * entries + entry];
  const Accumulator total[] = {merge_across(
      sum, slots, block_size, [](Accumulator& mine, const Accumulator& other) { mine += other; })};
  if (reader == 0 && entry < entries)
    deliver(epilogue, overflow, entry / epilogue.out.cols, entry % epilogue.out.cols, total);
}

}  // namespace

void join(const Queue& queue, const JoinJob& job) {
  visit_words(job.words, [&](auto words) {
    constexpr int count = decltype(words)::value;
    if (job.dtype == DType::uint8) {
      return launch(queue, join_bytes<count>, blocks_for_runs(job.epilogue, byte_run_length<count>),
                    job, ByteJoining::of(job.joining.products), queue.overflow);
    }
    launch(queue,
           job.joining.is_residues ? join_products<count, true> : join_products<count, false>,
           blocks_for_runs(job.epilogue, run_length), job, queue.overflow);
  });
}

void join_doubles(const Queue& queue, const double* values, const Epilogue& epilogue) {
  launch(queue, deliver_doubles, blocks_for_runs(epilogue, run_length), values, epilogue,
         queue.overflow);
}

void reduce_split_k(const Queue& queue, const Accumulator* k_parts, int count,
                    const Epilogue& epilogue) {
  const auto readers = static_cast<int>(std::bit_floor<unsigned>(std::clamp(count / 4, 1, 64)));
  launch(queue, add_k_parts, ceil_div(epilogue.out.rows * epilogue.out.cols, block_size / readers),
         k_parts, count, readers, epilogue, queue.overflow);
}

}  // namespace breakeven::cuda
