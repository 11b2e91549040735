#include "cpu/blocked.hpp"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/blocked.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace breakeven::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<uint32_t> d32;
constexpr hn::ScalableTag<uint64_t> d64;
using V32 = hn::Vec<decltype(d32)>;
using V64 = hn::Vec<decltype(d64)>;

// Half the vector registers and more hold sums: AVX-512 has 32 of them, the others 16.
constexpr int sum_registers = HWY_TARGET <= HWY_AVX3 ? 24 : 12;

/// Without this GCC computes all of a step's products before it adds any, and spills the sums.
template <class V>
HWY_INLINE V settled(V sum) {
  asm volatile("" : "+v"(sum.raw));
  return sum;
}

struct WordSum {
  V32 sum;

  HWY_INLINE void clear() { sum = hn::Zero(d32); }
  HWY_INLINE void add(V32 a, V32 b) { sum = settled(hn::MulAdd(a, b, sum)); }
  HWY_INLINE V32 total() const { return sum; }
};

struct PairSum : WordSum {
  HWY_INLINE void add(V32 a, V32 b) {
    constexpr hn::ScalableTag<int16_t> d16;
    const auto products = hn::WidenMulPairwiseAdd(hn::ScalableTag<int32_t>(), hn::BitCast(d16, a),
                                                  hn::BitCast(d16, b));
    sum = settled(hn::Add(sum, hn::BitCast(d32, products)));
  }
};

/// Highway reaches this instruction only in targets that ask for much else.
struct QuadSum : WordSum {
  HWY_INLINE void add(V32 a, V32 b) {
    if constexpr (HWY_TARGET <= HWY_AVX3) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(b.raw), "v"(a.raw));
    } else {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(b.raw), "x"(a.raw));
    }
  }
};

#if HWY_TARGET <= HWY_AVX3
struct LongSum {
  V64 sum;

  HWY_INLINE void clear() { sum = hn::Zero(d64); }
  HWY_INLINE void add(V64 a, V64 b) {
    // Unless it is cleared first, Intel's cores wait for the product's register.
    V64 product;
    asm("vpxord %x0, %x0, %x0; vpmullq %2, %1, %0" : "=&v"(product.raw) : "v"(a.raw), "v"(b.raw));
    sum = settled(hn::Add(sum, product));
  }
  HWY_INLINE V64 total() const { return sum; }
};
#else
/// Keeps the two cross products of the 32-bit halves apart, so that no shift is in the loop.
struct LongSum {
  V64 low;
  V32 cross;

  HWY_INLINE void clear() {
    low = hn::Zero(d64);
    cross = hn::Zero(d32);
  }
  HWY_INLINE void add(V64 a, V64 b) {
    const V32 a_halves = hn::BitCast(d32, a);
    const V32 b_halves = hn::BitCast(d32, b);
    low = settled(hn::Add(low, hn::MulEven(a_halves, b_halves)));
    cross = settled(hn::MulAdd(a_halves, hn::Reverse2(d32, b_halves), cross));
  }
  HWY_INLINE V64 total() const {
    const V32 both = hn::Add(cross, hn::Reverse2(d32, cross));
    return hn::Add(low, hn::ShiftLeft<32>(hn::BitCast(d64, both)));
  }
};

#endif

/// One register tile. Its sums are indexed by constants alone, which keeps them out of memory.
template <class Sum, int Vectors, class Word, int... Slot>
HWY_NOINLINE void multiply_tile(const Block<Word>& block, int64_t row, int64_t col,
                                std::integer_sequence<int, Slot...> /*slots*/) {
  constexpr hn::ScalableTag<Word> d;
  constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));
  const Word* a = block.a + row * block.a_stride;
  const Word* b = block.b + col;
  const int64_t a_stride = block.a_stride;
  const int64_t b_stride = block.b_stride;

  Sum tile[sizeof...(Slot)];
  (tile[Slot].clear(), ...);
  const Word* end = a + block.depth;
  do {
    (tile[Slot].add(hn::Set(d, a[Slot / Vectors * a_stride]),
                    hn::Load(d, b + Slot % Vectors * lanes)),
     ...);
    b += b_stride;
  } while (++a != end);

  Word* sums = block.sums + row * block.sums_stride + col;
  Word* const targets[] = {sums + Slot / Vectors * block.sums_stride + Slot % Vectors * lanes...};
  if (block.is_first) return (hn::Store(tile[Slot].total(), d, targets[Slot]), ...);
  (hn::Store(hn::Add(hn::Load(d, targets[Slot]), tile[Slot].total()), d, targets[Slot]), ...);
}

/// From `col` on. The last columns go in tiles of fewer vectors.
template <class Sum, class Word,
          int Vectors = sum_registers / Block<Word>::row_multiple / (sizeof(Sum) / sizeof(V32))>
void multiply_block(const Block<Word>& block, int64_t col = 0) {
  constexpr int64_t lanes = sizeof(V32) / sizeof(Word);
  for (; block.cols - col > (Vectors - 1) * lanes; col += Vectors * lanes) {
    for (int64_t row = 0; row < block.rows; row += Block<Word>::row_multiple) {
      multiply_tile<Sum, Vectors>(
          block, row, col, std::make_integer_sequence<int, Vectors * Block<Word>::row_multiple>());
    }
  }
  if constexpr (Vectors > 1) multiply_block<Sum, Word, Vectors - 1>(block, col);
}

void words_32(const Block<uint32_t>& block) { multiply_block<WordSum>(block); }
void words_64(const Block<uint64_t>& block) { multiply_block<LongSum>(block); }
void pairs(const Block<uint32_t>& block) { multiply_block<PairSum>(block); }
void quads(const Block<uint32_t>& block) { multiply_block<QuadSum>(block); }

}  // namespace
}  // namespace breakeven::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace breakeven::cpu {

HWY_EXPORT(words_32);
HWY_EXPORT(words_64);
HWY_EXPORT(pairs);
HWY_EXPORT(quads);

void multiply_words(const Block<uint32_t>& block) { HWY_DYNAMIC_DISPATCH(words_32)(block); }
void multiply_words(const Block<uint64_t>& block) { HWY_DYNAMIC_DISPATCH(words_64)(block); }
void multiply_pairs(const Block<uint32_t>& block) { HWY_DYNAMIC_DISPATCH(pairs)(block); }
void multiply_quads(const Block<uint32_t>& block) { HWY_DYNAMIC_DISPATCH(quads)(block); }

}  // namespace breakeven::cpu
#endif
