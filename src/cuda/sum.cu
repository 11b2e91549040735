// The order of a sum's terms depends on its shape alone, so bits repeat.
#include <bit>

#include "cuda/device.cuh"
#include "cuda/strided.cuh"

namespace breakeven::cuda {
namespace {

/// `readers` threads of a block share a sum, and blocks with the same blockIdx.y a slice of its
/// terms.
struct Summation {
  const void* terms;
  DeviceLoop<3> kept;
  DeviceLoop<1> reduced;
  int64_t sums;
  int64_t depth;
  int64_t slice_depth;
  int readers;
  bool is_along_terms;  ///< a sum's readers are then neighbours
  void* partials;       ///< [sum][slice], where there are several slices
  SumSink sink;
};

template <class Element>
struct PartialOf {
  using Type = Partial<SumNumber<Element>>;
};
template <class Number>
struct PartialOf<Partial<Number>> {
  using Type = Partial<Number>;
};

/// Adds dense terms 16 bytes at a time, and returns how many it has taken from the front.
template <class Element, class Sum>
__device__ int64_t add_packs(Sum& sum, const Element* terms, int64_t count, int reader,
                             int readers) {
  constexpr int width = 16 / sizeof(Element);
  constexpr int loads_in_flight = 4;
  using Run = Pack<Element, width>;
  const int round = readers * loads_in_flight * width;
  const bool is_aligned = is_aligned_for<Run>(terms);
  int64_t taken = 0;
  for (; taken + round <= count; taken += round) {
    const Element* mine = terms + taken + reader * width;
    Run runs[loads_in_flight];
    if (is_aligned) {
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i)
        runs[i] = reinterpret_cast<const Run*>(mine)[i * readers];
    } else {
      BE_UNROLL
      for (int i = 0; i < loads_in_flight * width; ++i) {
        runs[i / width].at[i % width] = mine[i / width * readers * width + i % width];
      }
    }
    // Narrow integers first meet in 32 bits, which is one instruction a term.
    int32_t narrow = 0;
    BE_UNROLL
    for (int i = 0; i < loads_in_flight * width; ++i) {
      if constexpr (sizeof(Element) <= 2) {
        narrow += value_of(runs[i / width].at[i % width]);
      } else {
        sum.add(runs[i / width].at[i % width]);
      }
    }
    if constexpr (sizeof(Element) <= 2) sum.add(narrow);
  }
  return taken;
}

template <class Element>
__global__ void __launch_bounds__(block_size)
    sum_slices(const __grid_constant__ Summation job, OverflowReport overflow) {
  using Sum = typename PartialOf<Element>::Type;
  constexpr int loads_in_flight = sizeof(Element) > 8 ? 4 : 8;
  const int slots = block_size / job.readers;
  const int reader = job.is_along_terms ? threadIdx.x % job.readers : threadIdx.x / slots;
  const int slot = job.is_along_terms ? threadIdx.x / job.readers : threadIdx.x % slots;
  const int64_t number = int64_t{blockIdx.x} * slots + slot;
  const auto offsets = job.kept.offsets(lesser(number, job.sums - 1));
  const Element* terms = static_cast<const Element*>(job.terms) + offsets[1];
  int64_t at = blockIdx.y * job.slice_depth;
  const int64_t last = number < job.sums ? lesser(at + job.slice_depth, job.depth) : at;

  Sum sum;
  const int64_t step = job.reduced.strides[0][0];
  if (job.reduced.rank == 1 && step == 1)
    at += add_packs(sum, terms + at, last - at, reader, job.readers);
  at += reader;
  if (job.reduced.rank == 1) {
    for (; at + (loads_in_flight - 1) * job.readers < last; at += loads_in_flight * job.readers) {
      Element loaded[loads_in_flight];
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i) loaded[i] = terms[(at + i * job.readers) * step];
      BE_UNROLL
      for (int i = 0; i < loads_in_flight; ++i) sum.add(loaded[i]);
    }
  }
  for (; at < last; at += job.readers) sum.add(terms[job.reduced.offsets(at)[0]]);

  sum = merge_across(sum, job.is_along_terms ? 1 : slots,
                     job.is_along_terms ? job.readers : block_size,
                     [](Sum& mine, const Sum& other) { mine.add(other); });
  if (reader != 0 || number >= job.sums) return;
  if (job.partials != nullptr) {
    static_cast<Sum*>(job.partials)[number * gridDim.y + blockIdx.y] = sum;
    return;
  }
  int64_t first_overflow = no_overflow;
  job.sink.finish(number, offsets[2], sum, first_overflow);
  report(overflow, first_overflow);
}

int readers_for(const Queue& queue, const SumJob& job, int element_bytes) {
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, most)));
  };
  if (job.is_along_terms())
    return power_of_two(job.depth() / greater(4, 64 / element_bytes), block_size);
  if (job.sums() >= int64_t{queue.multiprocessors} * 4096) return 1;
  // A warp reads a whole sector at least.
  const int64_t slots =
      std::bit_ceil<uint64_t>(lesser<int64_t>(job.sums(), greater(warp_size, 128 / element_bytes)));
  return power_of_two(job.depth() / 16, block_size / slots);
}

template <class Element>
void sum_elements(const Queue& queue, const SumJob& job, bool may_slice) {
  using Sum = typename PartialOf<Element>::Type;
  Summation summation{job.terms,
                      DeviceLoop<3>(job.kept),
                      DeviceLoop<1>(job.reduced),
                      job.sums(),
                      job.depth(),
                      job.depth(),
                      readers_for(queue, job, sizeof(Element)),
                      job.is_along_terms(),
                      nullptr,
                      job.sink};
  const int64_t blocks = ceil_div(summation.sums, block_size / summation.readers);
  const int64_t least_depth = int64_t{summation.readers} * 256 / sizeof(Element);
  const int64_t wanted =
      lesser(int64_t{queue.multiprocessors} * 8 / blocks, summation.depth / least_depth);
  if (!may_slice || wanted <= 2)
    return launch(queue, sum_slices<Element>, blocks, summation, queue.overflow);

  summation.slice_depth = round_up(ceil_div(summation.depth, wanted), least_depth / 4);
  const int64_t slices = ceil_div(summation.depth, summation.slice_depth);
  const Buffer partials = queue.allocate(summation.sums * slices * sizeof(Sum));
  summation.partials = partials.get();
  launch(queue, sum_slices<Element>, dim3(blocks, slices), summation, queue.overflow);

  SumJob merge = job;
  merge.terms = partials.get();
  for (int axis = 0; axis < merge.kept.shape.size(); ++axis) {
    merge.kept.strides[1][axis] = merge.kept.strides[0][axis] * slices;
  }
  const Dims dense{1};
  merge.reduced = Loop<1>({slices}, {&dense});
  sum_elements<Sum>(queue, merge, false);
}

}  // namespace

void sum(const Queue& queue, const SumJob& job) {
  visit(job.dtype, [&](auto tag) { sum_elements<BE_TYPE(tag)>(queue, job, true); });
}

}  // namespace breakeven::cuda
