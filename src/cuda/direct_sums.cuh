// What the kernels of a direct product share: their sums, loads and parts.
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

/// Written so, a term takes three instructions, or one if its factors fit int32. From C++ or from
/// mad.wide, the compiler adds the product in two more.
template <>
struct Sum<1> {
  using Word = uint64_t;
  uint64_t value = 0;

  __device__ void add(const DirectJob& /*job*/, Word a, Word b) {
    asm("{ .reg .u32 s0, s1, a0, a1, b0, b1;"
        "mov.b64 {s0, s1}, %0; mov.b64 {a0, a1}, %1; mov.b64 {b0, b1}, %2;"
        "mad.lo.u32 s1, a0, b1, s1; mad.lo.u32 s1, a1, b0, s1;"
        "mad.lo.cc.u32 s0, a0, b0, s0; madc.hi.u32 s1, a0, b0, s1;"
        "mov.b64 %0, {s0, s1}; }"
        : "+l"(value)
        : "l"(a), "l"(b));
  }
  __device__ void add_narrow(int32_t a, int32_t b) {
    asm("{ .reg .u32 s0, s1; mov.b64 {s0, s1}, %0;"
        "mad.lo.cc.s32 s0, %1, %2, s0; madc.hi.s32 s1, %1, %2, s1;"
        "mov.b64 %0, {s0, s1}; }"
        : "+l"(value)
        : "r"(a), "r"(b));
  }
  __device__ Wide<1> total() const { return {{value}}; }
};

template <>
struct Sum<0> {
  using Word = uint32_t;
  uint32_t value = 0;

  __device__ void add(const DirectJob& /*job*/, Word a, Word b) { value += a * b; }
  __device__ Wide<1> total() const { return Wide<1>::from_bits(static_cast<int32_t>(value)); }
};

/// Blocks with the same blockIdx.y share one part of the inner axis.
struct SplitK {
  int64_t depth;
  Accumulator* k_parts;  ///< null where there is only one

  __device__ int64_t first() const { return blockIdx.y * depth; }
  __device__ int64_t last(const DirectJob& job) const {
    return lesser(first() + depth, job.a.cols);
  }

  template <int Outer, int Inner, int Words>
  __device__ void deliver(const Epilogue& epilogue, const OverflowReport& overflow,
                          const Patch& patch, const Sum<Words> (&sums)[Outer][Inner]) const {
    if (k_parts == nullptr) return deliver_patch(epilogue, overflow, patch, sums);
    const Carry carry = epilogue.partial(k_parts, blockIdx.y).carry;
    const Matrix kept{carry.sums,        epilogue.out.dtype, epilogue.out.rows,
                      epilogue.out.cols, carry.row_stride,   1};
    patch.for_each<Accumulator, Outer, Inner>(kept, [&](Accumulator& place, int i, int j) {
      place = Accumulator::extend(sums[i][j].total());
    });
  }
};

/// How many of first, first + step, ... lie within both `side` and the `remaining` lines.
__device__ inline int steps_within(int64_t remaining, int side, int first, int step) {
  return (static_cast<int>(lesser<int64_t>(remaining, side)) - first + step - 1) / step;
}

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
