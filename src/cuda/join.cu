#include "cuda/deliver.cuh"

namespace breakeven::cuda {
namespace {

constexpr int run_length = 4;

/// A thread takes four neighbouring entries. Rows of products are padded, so it may read past the
/// end.
template <int Words, bool IsResidues>
__global__ void __launch_bounds__(block_size)
    join_products(const __grid_constant__ JoinJob job, OverflowReport overflow) {
  using Run = Pack<int32_t, run_length>;
  constexpr int loads_in_flight = 4;
  const Joining& joining = job.joining;
  const auto runs_per_row = static_cast<unsigned>(ceil_div(job.sink.out.cols, run_length));
  const unsigned run = blockIdx.x * block_size + threadIdx.x;
  const int64_t row = run / runs_per_row;
  const int64_t col = run % runs_per_row * run_length;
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
  const auto runs_per_row = static_cast<unsigned>(ceil_div(job.sink.out.cols, length));
  const unsigned run = blockIdx.x * block_size + threadIdx.x;
  const int64_t row = run / runs_per_row;
  const int64_t col = run % runs_per_row * length;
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

struct WholeDoubles {
  const double* values;

  __device__ Wide<1> operator()(int64_t entry, int64_t /*entries*/) const {
    return Wide<1>::from_bits(static_cast<int64_t>(values[entry]));
  }
};

struct SliceTotals {
  const Accumulator* slices;
  int count;

  __device__ Accumulator operator()(int64_t entry, int64_t entries) const {
    Accumulator sum{};
    for (int slice = 0; slice < count; ++slice) sum += slices[slice * entries + entry];
    return sum;
  }
};

template <class Source>
__global__ void deliver_entries(Source source, const __grid_constant__ Sink sink,
                                OverflowReport overflow) {
  const int64_t entries = sink.out.rows * sink.out.cols;
  for (int64_t entry = thread_number(); entry < entries; entry += thread_total()) {
    const decltype(source(0, 0)) value[] = {source(entry, entries)};
    deliver(sink, overflow, entry / sink.out.cols, entry % sink.out.cols, value);
  }
}

template <class Source>
void deliver_all(const Queue& queue, const Source& source, const Sink& sink) {
  launch(queue, deliver_entries<Source>, blocks_for(queue, sink.out.rows * sink.out.cols, 16),
         source, sink, queue.overflow);
}

}  // namespace

void join(const Queue& queue, const JoinJob& job) {
  const auto blocks = [&](int length) {
    return ceil_div(job.sink.out.rows * ceil_div(job.sink.out.cols, length), block_size);
  };
  visit_words(job.words, [&](auto words) {
    constexpr int count = decltype(words)::value;
    if (job.dtype == DType::uint8) {
      return launch(queue, join_bytes<count>, blocks(byte_run_length<count>), job,
                    ByteJoining::of(job.joining.products), queue.overflow);
    }
    launch(queue,
           job.joining.is_residues ? join_products<count, true> : join_products<count, false>,
           blocks(run_length), job, queue.overflow);
  });
}

void join_doubles(const Queue& queue, const double* values, const Sink& sink) {
  deliver_all(queue, WholeDoubles{values}, sink);
}

void join_slices(const Queue& queue, const Accumulator* slices, int count, const Sink& sink) {
  deliver_all(queue, SliceTotals{slices, count}, sink);
}

}  // namespace breakeven::cuda
