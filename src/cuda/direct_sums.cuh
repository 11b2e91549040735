// What the kernels of a direct product share: their sums, loads and slices.
#pragma once

#include "cuda/deliver.cuh"

namespace breakeven::cuda {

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

}  // namespace breakeven::cuda
