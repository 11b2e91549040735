// Integer products whose operands are packed into words, a chunk at a time.
#include <immintrin.h>

#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "cpu/blocked.hpp"
#include "cpu/deliver.hpp"
#include "cpu/gather.hpp"
#include "cpu/products.hpp"

namespace breakeven::cpu {
namespace {

template <class Word>
struct Packing {
  using Pack = void (*)(const ConstMatrix& block, Word* to, int64_t stride, int pass);
  Pack a;
  Pack b;
  void (*multiply)(const Block<Word>&);
  int passes = 1;  ///< over each chunk
  int64_t row_multiple = Block<Word>::row_multiple;
  bool raises_b = false;  ///< each byte by 128
};

/// Of signed bytes.
uint32_t sum_of_quads(const uint32_t* quads, int64_t count) {
  uint32_t raised = 0;
  for (int64_t i = 0; i < count; ++i) {
    const uint32_t bytes = quads[i] ^ 0x80808080;
    const uint32_t halves = (bytes & 0x00FF00FF) + (bytes >> 8 & 0x00FF00FF);
    raised += (halves & 0xFFFF) + (halves >> 16);
  }
  return raised - 512 * count;
}

template <class Word>
int64_t packed_product(const DirectJob& job, const Packing<Word>& packing) {
  // A chunk of b is used for all rows, and a band of a stays in the second-level cache.
  const int64_t depth = lesser<int64_t>(256, job.a.cols);
  const int64_t band = round_up(576 / sizeof(Word), packing.row_multiple);
  // Odd numbers of cache lines keep rows out of each other's cache sets.
  constexpr int64_t skew = cache_line / sizeof(Word);
  const int64_t a_stride = round_up(depth, 2 * skew) + skew;
  const int64_t stride = round_up(job.b.rows, Block<Word>::col_multiple) + skew;
  const int64_t rows = round_up(job.a.rows, packing.row_multiple);
  const int64_t words = lesser(band, rows) * a_stride + (depth + rows) * stride;
  const Buffer memory = allocate_host_scratch(words * sizeof(Word));
  Word* sums = static_cast<Word*>(memory.get());
  Word* b = sums + rows * stride;
  Word* a = b + depth * stride;
  std::array<Word, max_blocked_lines> excess;
  std::fill_n(excess.begin(), job.a.rows, 0);

  // The operands' padding only reaches sums that are not delivered.
  for (int64_t step = 0; step < ceil_div(job.a.cols, depth) * packing.passes; ++step) {
    const int64_t p = step / packing.passes * depth;
    const auto pass = static_cast<int>(step % packing.passes);
    packing.b(job.b.block(0, p, job.b.rows, depth).transposed(), b, stride, pass);
    for (int64_t row = 0; row < job.a.rows; row += band) {
      const ConstMatrix lines = job.a.block(row, p, band, depth);
      packing.a(lines, a, a_stride, pass);
      packing.multiply({a, a_stride, b, stride, sums + row * stride, stride, lines.rows, job.b.rows,
                        lines.cols, step == 0});
      if constexpr (sizeof(Word) == 4) {
        if (!packing.raises_b) continue;
        vectorized([&] {
          for (int64_t i = 0; i < lines.rows; ++i)
            excess[row + i] += 128 * sum_of_quads(a + i * a_stride, lines.cols);
        });
      }
    }
  }
  return deliver_rows(job.epilogue, 0, job.a.rows,
                      [=, excess = excess.data()](int64_t row, int64_t col) {
                        return sign_extended(sums[row * stride + col] - excess[row]);
                      });
}

void copy_quads(const ConstMatrix& block, uint32_t* to, int64_t stride, int /*pass*/) {
  copy_block(block, {to, DType::uint32, block.rows, block.cols, stride, 1});
}

/// Four tiles of 16 x 16 sums at a time. B's columns stay in the first-level cache while A passes.
[[gnu::target("amx-tile,amx-int8")]] void multiply_by_amx(const Block<uint32_t>& block) {
  struct alignas(64) Shapes {
    std::array<uint8_t, 16> palette{1};
    std::array<std::uint16_t, 16> row_bytes{64, 64, 64, 64, 64, 64, 64, 64};
    std::array<uint8_t, 16> rows{16, 16, 16, 16, 16, 16, 16, 16};
  };
  static constexpr Shapes shapes;
  const auto [a, a_stride, b, b_stride, sums, stride, rows, cols, depth, is_first] = block;
  _tile_loadconfig(&shapes);
  for (int64_t col = 0; col < cols; col += 32) {
    for (int64_t row = 0; row < rows; row += 32) {
      uint32_t* upper = sums + row * stride + col;
      uint32_t* lower = upper + 16 * stride;
      if (is_first) {
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
      } else {
        _tile_stream_loadd(0, upper, 4 * stride);
        _tile_stream_loadd(1, upper + 16, 4 * stride);
        _tile_stream_loadd(2, lower, 4 * stride);
        _tile_stream_loadd(3, lower + 16, 4 * stride);
      }
      for (int64_t p = 0; p < depth; p += 16) {
        _tile_stream_loadd(4, a + row * a_stride + p, 4 * a_stride);
        _tile_loadd(6, b + p * b_stride + col, 4 * b_stride);
        _tile_dpbssd(0, 4, 6);
        _tile_loadd(7, b + p * b_stride + col + 16, 4 * b_stride);
        _tile_dpbssd(1, 4, 7);
        _tile_stream_loadd(5, a + (row + 16) * a_stride + p, 4 * a_stride);
        _tile_dpbssd(2, 5, 6);
        _tile_dpbssd(3, 5, 7);
      }
      _tile_stored(0, upper, 4 * stride);
      _tile_stored(1, upper + 16, 4 * stride);
      _tile_stored(2, lower, 4 * stride);
      _tile_stored(3, lower + 16, 4 * stride);
    }
  }
  _tile_release();
}

}  // namespace

int64_t blocked_tile(const DirectJob& job) {
  const auto with = [&]<class Word>(Word /*tag*/) {
    const auto widen = [](const ConstMatrix& block, Word* to, int64_t stride, int /*pass*/) {
      gather_integers(block, to, stride);
    };
    return packed_product<Word>(job, {widen, widen, multiply_words});
  };
  return job.words == 0 ? with(uint32_t{}) : with(uint64_t{});
}

int64_t int8_pair_tile(const DirectJob& job) {
  // The even bytes, and then the odd ones, become int16.
  const auto widen = [](const ConstMatrix& block, uint32_t* to, int64_t stride, int pass) {
    gather<uint32_t>(block, to, stride, [=](uint32_t quad, auto...) {
      const uint32_t bytes = quad >> (8 * pass) & 0x00FF00FF;
      return bytes | (bytes & 0x00800080) * 0x1FE;
    });
  };
  return packed_product<uint32_t>(job, {widen, widen, multiply_pairs, 2});
}

int64_t vnni_tile(const DirectJob& job) {
  // The instruction takes B's bytes as unsigned.
  const auto raise = [](const ConstMatrix& block, uint32_t* to, int64_t stride, int /*pass*/) {
    gather<uint32_t>(block, to, stride, [](uint32_t quad, auto...) { return quad ^ 0x80808080; });
  };
  return packed_product<uint32_t>(
      job, {.a = copy_quads, .b = raise, .multiply = multiply_quads, .raises_b = true});
}

int64_t amx_tile(const DirectJob& job) {
  return packed_product<uint32_t>(job, {copy_quads, copy_quads, multiply_by_amx, 1, 32});
}

}  // namespace breakeven::cpu
