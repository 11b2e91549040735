// Which of the CPU's kernels multiplies what, and at what cost. A gain is over the row that would
// apply next, in the case that `./dev bench kernels` has for it, on 16 Xeon cores.
#include "core/threads.hpp"
#include "cpu/backend.hpp"
#include "cpu/deliver.hpp"
#include "cpu/products.hpp"

namespace breakeven::cpu {
namespace {

using Operands = MultiplyJob::Operands;
using Job = const MultiplyJob&;

// Multiply-adds up to which a plain loop is done before another kernel has packed its operands.
constexpr double tiny_integer_work = 600;
constexpr double tiny_float_work = 150;
/// From this length, a line that is dense in memory is best taken as a dot product.
constexpr int64_t long_line = 32;
// Entries that repay clearing a kernel's sums.
constexpr int64_t least_axpy_entries = 16;
constexpr int64_t least_blocked_entries = 64;
/// Up to this many columns, a narrow row leaves most of its vector empty.
constexpr int64_t sparse_cols = 4;

// The terms up to which OpenBLAS's extra passes cost more than its better kernel saves.
constexpr int64_t shallow_terms = 32;
constexpr int64_t shallow_terms_of_a_cold_result = 64;
constexpr int64_t cold_result_bytes = 4 * mebibyte;
constexpr int64_t narrow_terms = 256;
constexpr int64_t rows_that_repay_copying_b = 32;

const ConstMatrix& larger(Job job) { return job.a.rows > job.b.rows ? job.a : job.b; }
bool has_carry(Job job) { return job.epilogue.carry.is_used(); }
bool has_long_lines(Job job) { return job.a.cols >= long_line && larger(job).is_row_major(); }

bool is_plain_stack(Job job) {
  return job.batch.count > 1 && job.a.dtype == job.b.dtype && job.a.dtype == job.out().dtype &&
         !has_carry(job);
}

bool suits_narrow(Job job, const Rates& /*rates*/) {
  return is_plain_stack(job) && job.words <= 1 && job.b.rows > sparse_cols &&
         job.b.rows <= narrow_cols && job.a.cols <= narrow_depth;
}

bool suits_tiny(Job job, const Rates& /*rates*/) {
  const bool has_short_dots = job.b.rows == 1 && job.a.cols < long_line && job.a.is_row_major();
  return is_plain_stack(job) && job.words <= 1 &&
         (job.size().multiply_adds() <= tiny_integer_work || has_short_dots);
}

bool suits_flagged(Job job, const Rates& /*rates*/) {
  return is_plain_stack(job) && job.words > 1 &&
         (job.size().multiply_adds() <= tiny_integer_work ||
          (job.b.rows == 1 && job.a.is_row_major()));
}

bool suits_any(Job job, const Rates& /*rates*/) {
  const int64_t step = magnitude(larger(job).col_stride);
  return job.a.dtype == DType::boolean && job.b.dtype == DType::boolean &&
         job.out().dtype == DType::boolean && job.fewer_lines() <= max_any_rows &&
         has_long_lines(job) && step > 0 && step <= max_any_step && !has_carry(job);
}

bool suits_axpy(Job job, const Rates& /*rates*/) {
  return (has_carry(job) ? job.a.rows : job.fewer_lines()) <= max_axpy_rows && job.a.cols > 0 &&
         job.a.rows * job.b.rows >= least_axpy_entries && !has_long_lines(job);
}

bool suits_blocked(Job job, const Rates& /*rates*/) {
  return job.words <= 1 && job.a.cols > 0 && job.fewer_lines() > max_axpy_rows &&
         job.a.rows * job.b.rows >= least_blocked_entries;
}

bool suits_one_pass(Job job, const Rates& rates) {
  const Matrix& out = job.out();
  int64_t most_terms =
      out.bytes() >= cold_result_bytes ? shallow_terms_of_a_cold_result : shallow_terms;
  const int64_t row_bytes = out.cols * size_of(out.dtype);
  if (row_bytes <= narrow_row_bytes && out.rows >= rows_that_repay_copying_b &&
      job.a.is_row_major()) {
    // Each thread copies B, which must stay in its cache. OpenBLAS catches up sooner with AVX-512.
    const bool takes_deep =
        out.rows >= rows_that_repay_copying_b * (job.batch.count > 1 ? 1 : rates.units) &&
        row_bytes <= (isa().vector == VectorIsa::avx512 ? 1 : 2) * cache_line;
    most_terms = takes_deep ? mebibyte / row_bytes : narrow_terms;
  }
  return !job.needs_library && !job.accumulates && job.a.cols <= most_terms &&
         job.fewer_lines() > 1;
}

/// The matrices of a stack fill only part of a vector, or of a register tile.
double stack_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  return rates.pass(job, {m + 8, k + 8, n + 8}, rates.rate_for(job));
}

double scalar_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  const bool is_wide = job.operands == Operands::integers && job.words > 1;
  return rates.pass(job, {m, k + 1, n}, rates.direct_wide * (is_wide ? 3 : 5));
}

double integer_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  if (job.fewer_lines() > max_axpy_rows)
    return job.batch.count > 1
               ? stack_seconds(job, rates)
               : rates.pass(job, {m, k + (job.words > 1 ? 24 : 4), n}, rates.rate_for(job));
  // Nothing is reused from registers, and one word serves wherever the values allow.
  const double rate = rates.direct64 / 3 * (job.words > 1 ? 0.6 : (job.words == 1 ? 1 : 2.2));
  return rates.pass(job, {m, k + 4, n}, rate);
}

/// A quarter of each line is a guess: it may be nearly none, and is at worst one quick pass.
double any_seconds(Job job, const Rates& rates) { return rates.pass(job.bytes() / 4); }

double float_seconds(Job job, const Rates& rates) {
  if (job.batch.count > 1) return stack_seconds(job, rates);
  const auto [m, k, n] = job.size();
  if (job.fewer_lines() == 1) return rates.pass(job.bytes());
  return rates.pass(job, {round_up(m, 8), k + 16, round_up(n, 8)},
                    rates.rate_for(job) * (job.is_triangle ? 2 : 1));
}

double plane_seconds(Job job, const Rates& rates) {
  const auto [m, k, n] = job.size();
  const Extents worked{round_up(m, 8), k + 16, round_up(n, 8)};
  const auto products = static_cast<double>(job.outputs());
  const double busy =
      lesser(1.0, static_cast<double>(worked.m * worked.n) / (64 * 64) / rates.units);
  return products * rates.pass(job.bytes() / products, worked.multiply_adds() / rates.int8 / busy);
}

/// Each thread takes whole matrices. With few of them to share, each may use all the threads.
template <int64_t (*Multiply)(Job, int64_t, int64_t)>
void on_stack(Backend& backend, Job job) {
  constexpr double grain = 16'000;
  const int64_t count = job.batch.count;
  const double work = job.size().multiply_adds();
  // Only larger matrices fill vectors.
  const double each = lesser(work, tiny_integer_work + work / 8) + 20;
  FirstOverflow overflow;
  parallel_ranges(
      count,
      count == 1 || count < thread_count() / 2 ? count : static_cast<int64_t>(grain / each) + 1,
      [&](int64_t first, int64_t last) { overflow.report(Multiply(job, first, last)); });
  static_cast<CpuBackend&>(backend).note(overflow.lowest());
}

template <const TileKernel& Kernel>
int64_t in_tiles(Job job, int64_t first, int64_t last) {
  int64_t overflow = no_overflow;
  for (int64_t i = first; i < last; ++i)
    overflow = lesser(overflow, run_tiles(job.batch.job(job, i), Kernel));
  return overflow;
}

template <bool IsOnePass>
int64_t as_floats(Job job, int64_t first, int64_t last) {
  for (int64_t i = first; i < last; ++i) {
    const DirectJob one = job.batch.job(job, i);
    IsOnePass ? multiply_in_one_pass(one.a, one.b, one.epilogue.out)
              : multiply_by_blas(one, job.accumulates, job.is_triangle);
  }
  return no_overflow;
}

template <const TileKernel& Kernel>
void on_planes(Backend& /*backend*/, Job job) {
  const auto packed = [](const ConstMatrix& lines) {
    if (lines.dtype == DType::uint32) return lines;
    return ConstMatrix{lines.data,     DType::uint32,        lines.rows,
                       lines.cols / 4, lines.row_stride / 4, 1};
  };
  job.for_each_pair([&](const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
    run_tiles({packed(a), packed(b), 0, {.out = out}}, Kernel);
  });
}

constexpr TileKernel any{any_tile, max_axpy_lines, 2e5, max_any_rows};
constexpr TileKernel axpy{axpy_tile, max_axpy_lines, 3e4, max_axpy_rows};
constexpr TileKernel blocked{blocked_tile, max_blocked_lines, 1.2e5, 8};
constexpr TileKernel dots{dot_tile, max_dot_lines, 3e4};
constexpr TileKernel amx{amx_tile, max_blocked_lines, 1e6};
constexpr TileKernel vnni{vnni_tile, max_blocked_lines, 2e5};
constexpr TileKernel pairs{int8_pair_tile, max_blocked_lines, 1e5};

constexpr auto kernels = std::to_array<ProductKernel>({
    // Gains 5.2x.
    {"narrow stack", Operands::integers, suits_narrow, stack_seconds, on_stack<multiply_narrow>},
    // Gains 11x.
    {"tiny stack", Operands::integers, suits_tiny, scalar_seconds, on_stack<multiply_tiny>},
    // Gains 7.9x.
    {"flagged stack", Operands::integers, suits_flagged, scalar_seconds,
     on_stack<multiply_flagged>},
    // Gains 3.8x.
    {"first true term", Operands::integers, suits_any, any_seconds, on_stack<in_tiles<any>>},
    // Gains 4.0x.
    {"axpy", Operands::integers, suits_axpy, integer_seconds, on_stack<in_tiles<axpy>>},
    // Gains 1.5x.
    {"register tiles", Operands::integers, suits_blocked, integer_seconds,
     on_stack<in_tiles<blocked>>},
    {"dot products", Operands::integers, always, integer_seconds, on_stack<in_tiles<dots>>},

    // Gains 1.3x.
    {"tiny float stack", Operands::floats,
     [](Job job, const Rates&) {
       return job.batch.count > 1 && !job.accumulates &&
              job.size().multiply_adds() <= tiny_float_work;
     },
     scalar_seconds, on_stack<multiply_tiny>},
    // Gains 3.5x.
    {"one pass", Operands::floats, suits_one_pass, float_seconds, on_stack<as_floats<true>>},
    {"OpenBLAS", Operands::floats, always, float_seconds, on_stack<as_floats<false>>},

    // Gains 1.9x.
    {"int8 AMX", Operands::planes, [](Job, const Rates&) { return isa().matrix == MatrixIsa::amx; },
     plane_seconds, on_planes<amx>},
    // Gains 1.9x, on two Zen 5 cores.
    {"int8 VNNI", Operands::planes,
     [](Job, const Rates&) { return isa().matrix != MatrixIsa::none; }, plane_seconds,
     on_planes<vnni>},
    {"int8 as int16 pairs", Operands::planes, always, plane_seconds, on_planes<pairs>},
});

}  // namespace

const Architecture& architecture() {
  static constexpr Architecture x86{.is_gpu = false,
                                    .kernels = kernels,
                                    .plane_lines = 1,
                                    .plane_depth = 64,
                                    .interleaves_b = true,
                                    .gathering = 0.75,
                                    .join_entry = 0,
                                    .least_strassen_half = 960,
                                    .least_aligned_lines = INT64_MAX,
                                    .runs_dots_backwards = true,
                                    .guesses_ranges = false,
                                    .samples_bools = true,
                                    .stacked_integer_edge = 128,
                                    .stacked_float_edge = 256,
                                    .most_stacked_elements = 1 << 24};
  return x86;
}

}  // namespace breakeven::cpu
