// The order of a sum's terms depends on its shape alone, so bits repeat.
#include <bit>

#include "cuda/device.cuh"
#include "cuda/strips.cuh"
#include "cuda/term_walks.cuh"

namespace breakeven::cuda {
namespace {

/// `readers` threads of a block share a sum, and blocks with the same blockIdx.y a split of its
/// terms.
template <class Walk>
struct Summation {
  const void* terms;
  DeviceLoop<3> kept;
  Walk walk;
  int64_t sums;
  int depth;
  int split_depth;
  int readers;
  bool is_along_terms;  ///< a sum's readers are then neighbours
  void* partials;       ///< [sum][split], where there are several splits
  SumEpilogue epilogue;
};

template <class Element>
struct PartialOf {
  using Type = Partial<SumNumber<Element>>;
};
template <class Number>
struct PartialOf<Partial<Number>> {
  using Type = Partial<Number>;
};

template <class Element, class Walk>
__global__ void __launch_bounds__(block_size)
    sum_splits(const __grid_constant__ Summation<Walk> job, OverflowReport overflow) {
  using Sum = typename PartialOf<Element>::Type;
  // Both counts are powers of two.
  const int slots = block_size >> (__ffs(job.readers) - 1);
  const int near = job.is_along_terms ? job.readers : slots;
  const int low = threadIdx.x & (near - 1);
  const int high = threadIdx.x >> (__ffs(near) - 1);
  const int reader = job.is_along_terms ? low : high;
  const int64_t number = int64_t{blockIdx.x} * slots + (job.is_along_terms ? high : low);
  const auto offsets = job.kept.offsets(lesser(number, job.sums - 1));
  const Element* terms = static_cast<const Element*>(job.terms) + offsets[1];
  const int first = blockIdx.y * job.split_depth;
  const int last = first + (number < job.sums ? lesser(job.split_depth, job.depth - first) : 0);

  Sum sum;
  job.walk.add(sum, terms, first, last, reader, job.readers);
  sum = merge_across(sum, job.is_along_terms ? 1 : slots,
                     job.is_along_terms ? job.readers : block_size,
                     [](Sum& mine, const Sum& other) { mine.add(other); });
  if (reader != 0 || number >= job.sums) return;
  if (job.partials != nullptr) {
    static_cast<Sum*>(job.partials)[number * gridDim.y + blockIdx.y] = sum;
    return;
  }
  int64_t first_overflow = no_overflow;
  job.epilogue.finish(number, offsets[2], sum, first_overflow);
  report(overflow, first_overflow);
}

/// For so many sums that a thread can take several whole.
template <class Element, int SumsEach>
__global__ void __launch_bounds__(block_size)
    sum_strips(const __grid_constant__ Strips<3> strips, const Element* terms, int depth,
               int64_t step, const __grid_constant__ SumEpilogue epilogue,
               OverflowReport overflow) {
  constexpr int terms_at_once = 16 / SumsEach;
  const auto strip = strips.mine();
  Partial<SumNumber<Element>> sums[SumsEach];
  terms += strip.starts[1];
  for (int at = 0; at < depth; at += terms_at_once) {
    Element loaded[terms_at_once][SumsEach] = {};
    BE_UNROLL
    for (int j = 0; j < terms_at_once; ++j, terms += step) {
      BE_UNROLL
      for (int i = 0; i < SumsEach; ++i) {
        if (at + j < depth && i < strip.count) loaded[j][i] = terms[i * strips.step(1)];
      }
    }
    BE_UNROLL
    for (int j = 0; j < terms_at_once; ++j) {
      if (at + j >= depth) break;
      BE_UNROLL
      for (int i = 0; i < SumsEach; ++i) sums[i].add(loaded[j][i]);
    }
  }
  int64_t first_overflow = no_overflow;
  BE_UNROLL
  for (int i = 0; i < SumsEach; ++i) {
    if (i >= strip.count) break;
    epilogue.finish(strip.starts[0] + i * strips.step(0), strip.starts[2] + i * strips.step(2),
                    sums[i], first_overflow);
  }
  report(overflow, first_overflow);
}

bool suits_strips(const Queue& queue, const SumJob& job) {
  const bool is_short = job.depth() <= lesser(32, 64 / size_of(job.dtype));
  return job.sums() >= int64_t{queue.multiprocessors} * 2048 && (is_short || !job.is_along_terms());
}

int readers_for(const SumJob& job, int element_bytes) {
  const auto power_of_two = [](int64_t wanted, int64_t most) {
    return static_cast<int>(std::bit_floor<uint64_t>(std::clamp<int64_t>(wanted, 1, most)));
  };
  if (job.is_along_terms()) {
    // Merging costs as much as several terms, so fewer readers do where the sums fill the GPU.
    const int least_terms = job.sums() >= 8192 && job.depth() >= 256 ? 16 : 4;
    return power_of_two(job.depth() / greater(least_terms, 64 / element_bytes), block_size);
  }
  // A warp reads a whole sector at least.
  const int64_t slots =
      std::bit_ceil<uint64_t>(lesser<int64_t>(job.sums(), greater(warp_size, 128 / element_bytes)));
  return power_of_two(job.depth() / 16, block_size / slots);
}

template <class Element, class Walk>
void sum_elements(const Queue& queue, const SumJob& job, bool may_split) {
  using Sum = typename PartialOf<Element>::Type;
  const int readers = readers_for(job, sizeof(Element));
  const auto depth = static_cast<int>(job.depth());
  Summation<Walk> summation{job.terms,
                            DeviceLoop<3>(job.kept),
                            Walk(job.reduced, readers),
                            job.sums(),
                            depth,
                            depth,
                            readers,
                            job.is_along_terms(),
                            nullptr,
                            job.epilogue};
  const int64_t blocks = ceil_div(summation.sums, block_size / readers);
  // A split is a few rounds of loads, each of 16 bytes where the terms are dense.
  const bool is_dense = job.reduced.shape.size() == 1 && job.reduced.step(0) == 1;
  const int64_t least_depth = readers * 256 / greater<int>(sizeof(Element), is_dense ? 1 : 8);
  const int64_t wanted = lesser(int64_t{queue.multiprocessors} * 8 / blocks, depth / least_depth);
  if (!may_split || wanted <= 2)
    return launch(queue, sum_splits<Element, Walk>, blocks, summation, queue.overflow);

  summation.split_depth = static_cast<int>(round_up(ceil_div(depth, wanted), least_depth / 4));
  const int64_t splits = ceil_div(depth, summation.split_depth);
  const Buffer partials = queue.borrow(summation.sums * splits * sizeof(Sum));
  summation.partials = partials.get();
  launch(queue, sum_splits<Element, Walk>, dim3(blocks, splits), summation, queue.overflow);

  SumJob merge = job;
  merge.terms = partials.get();
  for (int axis = 0; axis < merge.kept.shape.size(); ++axis) {
    merge.kept.strides[1][axis] = merge.kept.strides[0][axis] * splits;
  }
  const Dims dense{1};
  merge.reduced = Loop<1>({splits}, {&dense});
  sum_elements<Sum, Line>(queue, merge, false);
}

template <class Walk>
void launch_splits(const Queue& queue, const SumJob& job) {
  visit(job.dtype, [&](auto tag) { sum_elements<BE_TYPE(tag), Walk>(queue, job, true); });
}

void launch_strips(const Queue& queue, const SumJob& job) {
  // Neighbouring terms share sectors, and are best asked for together.
  const bool is_shallow = job.depth() <= 4;
  const Strips strips(job.kept, is_shallow ? 4 : 2);
  visit(job.dtype, [&](auto tag) {
    using Element = BE_TYPE(tag);
    launch(queue, is_shallow ? sum_strips<Element, 4> : sum_strips<Element, 2>, strips.blocks(),
           strips, static_cast<const Element*>(job.terms), static_cast<int>(job.depth()),
           job.reduced.step(0), job.epilogue, queue.overflow);
  });
}

bool has_several_axes(const Queue& /*queue*/, const SumJob& job) {
  return job.reduced.shape.size() > 1 && job.depth() > 0;
}

constexpr auto kernels = std::to_array<ArrayKernel<void, Queue, SumJob>>({
    {"over several axes", has_several_axes, launch_splits<Grid>},
    {"whole sums a thread", suits_strips, launch_strips},
    {"shared sums", always, launch_splits<Line>},
});

}  // namespace

const char* sum(const Queue& queue, const SumJob& job) {
  const auto& kernel = first_that_applies(kernels, queue, job);
  kernel.run(queue, job);
  return kernel.name;
}

}  // namespace breakeven::cuda
