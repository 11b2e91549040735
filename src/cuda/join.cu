#include "cuda/deliver.cuh"

namespace breakeven::cuda {
namespace {

constexpr int run_length = 4;

/// A thread takes four neighbouring entries. Rows of products are padded, so it may read past the
/// end.
template <class Product, int Words, bool IsResidues>
__global__ void __launch_bounds__(block_size)
    join_products(const __grid_constant__ JoinJob job, OverflowReport overflow) {
  using Run = Pack<Product, run_length>;
  constexpr int loads_in_flight = sizeof(Product) == 1 ? 8 : 4;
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
  const Product* source = static_cast<const Product*>(job.products) + row * job.row_stride + col;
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
  deliver(job.sink, overflow, row, col, sums);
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
  const int64_t runs = job.sink.out.rows * ceil_div(job.sink.out.cols, run_length);
  visit_words(job.words, [&](auto words) {
    constexpr int count = decltype(words)::value;
    auto* kernel = join_products<int32_t, count, false>;
    if (job.joining.is_residues) kernel = join_products<int32_t, count, true>;
    if (job.dtype == DType::int8) kernel = join_products<int8_t, count, true>;
    launch(queue, kernel, ceil_div(runs, block_size), job, queue.overflow);
  });
}

void join_doubles(const Queue& queue, const double* values, const Sink& sink) {
  deliver_all(queue, WholeDoubles{values}, sink);
}

void join_slices(const Queue& queue, const Accumulator* slices, int count, const Sink& sink) {
  deliver_all(queue, SliceTotals{slices, count}, sink);
}

}  // namespace breakeven::cuda
