// A direct product with a short inner axis, where finding an entry costs more than computing it.
#pragma once

#include "cuda/direct_sums.cuh"

namespace breakeven::cuda {

/// A thread keeps one line of an operand and passes many lines of the other, at equal steps. It
/// keeps a column of the result, unless there are few rows.
struct Passing {
  static constexpr int group = 8;

  bool keeps_column;
  int kept_per_block;
  unsigned bands;  ///< of kept lines
  int groups;      ///< for each thread
  int64_t blocks;

  static Passing of(const DirectJob& job) {
    const bool keeps_column = job.a.rows >= lesser<int64_t>(job.b.rows, 32);
    const int64_t kept = keeps_column ? job.b.rows : job.a.rows;
    const int64_t passed = keeps_column ? job.a.rows : job.b.rows;
    const auto per_block = static_cast<int>(keeps_column ? lesser<int64_t>(kept, block_size) : 1);
    const auto bands = static_cast<unsigned>(ceil_div(kept, per_block));
    const int groups = kept * passed >= int64_t{1} << 23 ? 4 : 1;
    return {keeps_column, per_block, bands, groups,
            bands * ceil_div(passed, block_size / per_block * groups * group)};
  }
};

template <int Words>
__global__ void __launch_bounds__(block_size)
    multiply_shallow(const __grid_constant__ DirectJob job, Passing passing,
                     OverflowReport overflow) {
  constexpr int group = Passing::group;
  const bool keeps_column = passing.keeps_column;
  const ConstMatrix& kept = keeps_column ? job.b : job.a;
  const ConstMatrix& passed = keeps_column ? job.a : job.b;
  const unsigned step = block_size / passing.kept_per_block;
  const int64_t mine = int64_t{blockIdx.x % passing.bands} * passing.kept_per_block +
                       threadIdx.x % passing.kept_per_block;
  const unsigned place = threadIdx.x / passing.kept_per_block;
  if (mine >= kept.rows || place >= step) return;
  int64_t line = int64_t{blockIdx.x / passing.bands} * step * passing.groups * group + place;
  if (line >= passed.rows) return;
  const auto within_reach = static_cast<unsigned>(lesser<int64_t>(passed.rows - line, 1 << 30));
  int remaining = lesser<int>((within_reach + step - 1) / step, passing.groups * group);

  for (; remaining > 0; remaining -= group, line += group * step) {
    Sum<Words> sums[group];
    for (int p = 0; p < job.a.cols; ++p) {
      typename Sum<Words>::Word factor[1];
      typename Sum<Words>::Word others[group];
      load_words(kept, mine, p, 0, 1, factor);
      load_words(passed, line, p, step * passed.row_stride, remaining, others);
      BE_UNROLL
      for (int i = 0; i < group; ++i) {
        const bool is_turned = Words > 1 && keeps_column;
        sums[i].add(job, is_turned ? others[i] : factor[0], is_turned ? factor[0] : others[i]);
      }
    }
    decltype(sums[0].total()) totals[group];
    BE_UNROLL
    for (int i = 0; i < group; ++i) totals[i] = sums[i].total();
    deliver_apart(job.sink, overflow,
                  keeps_column ? Spacing{line, mine, step, 0} : Spacing{mine, line, 0, step},
                  remaining, totals);
  }
}

}  // namespace breakeven::cuda
