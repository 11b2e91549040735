// A direct product with a short inner axis, where finding an entry costs more than computing it.
#pragma once

#include "cuda/direct_sums.cuh"

namespace breakeven::cuda {

/// A thread keeps a few lines of an operand and passes many lines of the other, both at equal
/// steps. It keeps columns of the result, unless there are few rows.
struct Passing {
  static constexpr int group = 8;

  bool keeps_column;
  int across;      ///< threads that keep different lines
  unsigned bands;  ///< of kept lines
  int groups;      ///< for each thread
  int64_t blocks;

  static Passing of(const DirectJob& job, int kept_each) {
    const bool keeps_column = job.a.rows >= lesser<int64_t>(job.b.rows, 32);
    const int64_t kept = keeps_column ? job.b.rows : job.a.rows;
    const int64_t passed = keeps_column ? job.a.rows : job.b.rows;
    const auto across = static_cast<int>(
        keeps_column ? lesser<int64_t>(ceil_div(kept, kept_each), block_size / kept_each) : 1);
    const auto bands = static_cast<unsigned>(ceil_div(kept, across * kept_each));
    const int groups = kept * passed >= kept_each * (int64_t{1} << 23) ? 4 : 1;
    return {keeps_column, across, bands, groups,
            bands * ceil_div(passed, block_size / across * groups * group)};
  }
};

template <int Words, int Kept>
__global__ void __launch_bounds__(block_size)
    pass_lines(const __grid_constant__ DirectJob job, Passing passing, OverflowReport overflow) {
  constexpr int group = Passing::group;
  const bool keeps_column = passing.keeps_column;
  const ConstMatrix& kept = keeps_column ? job.b : job.a;
  const ConstMatrix& passed = keeps_column ? job.a : job.b;
  const unsigned across = passing.across;
  const unsigned step = block_size / across;
  const int64_t mine = int64_t{blockIdx.x % passing.bands} * across * Kept + threadIdx.x % across;
  const unsigned place = threadIdx.x / across;
  if (mine >= kept.rows || place >= step) return;
  int64_t line = int64_t{blockIdx.x / passing.bands} * step * passing.groups * group + place;
  if (line >= passed.rows) return;
  const int kept_count = steps_within(kept.rows - mine, Kept * across, 0, across);
  int remaining = steps_within(passed.rows - line, passing.groups * group * step, 0, step);

  for (; remaining > 0; remaining -= group, line += group * step) {
    Sum<Words> sums[Kept][group];
    for (int p = 0; p < job.a.cols; ++p) {
      typename Sum<Words>::Word factors[Kept];
      typename Sum<Words>::Word others[group];
      load_words(kept, mine, p, across * kept.row_stride, kept_count, factors);
      load_words(passed, line, p, step * passed.row_stride, remaining, others);
      BE_UNROLL
      for (int i = 0; i < Kept * group; ++i) {
        const bool is_turned = Words > 1 && keeps_column;
        const auto factor = factors[i / group];
        const auto other = others[i % group];
        sums[i / group][i % group].add(job, is_turned ? other : factor, is_turned ? factor : other);
      }
    }
    deliver_patch(job.epilogue, overflow,
                  keeps_column ? Patch{line, mine, {0, across, kept_count}, {step, 0, remaining}}
                               : Patch{mine, line, {across, 0, kept_count}, {0, step, remaining}},
                  sums);
  }
}

}  // namespace breakeven::cuda
