// The CPU's product kernels. architecture.cpp says where each applies.
#pragma once

#include "backend/product_jobs.hpp"

namespace breakeven::cpu {

/// One thread's share of a product. It returns the first entry that overflowed.
struct TileKernel {
  int64_t (*multiply)(const DirectJob&);
  int64_t most_lines;  ///< of either operand
  double grain;        ///< multiply-adds that repay waking a thread
  /// Vectors run along the result's rows, so rows up to this long are turned into columns.
  int64_t turned_cols = 0;
};

/// Shares a product's tiles among the threads, with split-K where they are too few.
int64_t run_tiles(const DirectJob& job, const TileKernel& kernel);

/// Packs both operands and multiplies in register tiles. For at most one word.
int64_t blocked_tile(const DirectJob& job);
constexpr int64_t max_blocked_lines = 768;

/// The same for int8, where an element of the operands holds four.
int64_t int8_pair_tile(const DirectJob& job);
int64_t vnni_tile(const DirectJob& job);
int64_t amx_tile(const DirectJob& job);

/// One dot product for each entry, with sums of any width.
int64_t dot_tile(const DirectJob& job);
constexpr int64_t max_dot_lines = 32;

/// For a few rows of the result: adds multiples of B's rows as they lie. Where the values then show
/// that one word was too few, dot_tile does it again.
int64_t axpy_tile(const DirectJob& job);
constexpr int64_t max_axpy_rows = 3;
constexpr int64_t max_axpy_lines = 1024;

/// For bools in short steps along B's lines. An entry stops at its first true term.
int64_t any_tile(const DirectJob& job);
constexpr int64_t max_any_rows = 8;
constexpr int64_t max_any_step = 4;
constexpr int64_t any_stretch = 32;

/// These multiply the matrices of a stack from `first` to `last` - 1, where all three have one
/// type. A plain loop; the same with the processor's flags watching for a sum that leaves its word;
/// and one that keeps a row of the result in a vector or two.
int64_t multiply_tiny(const MultiplyJob& job, int64_t first, int64_t last);
int64_t multiply_flagged(const MultiplyJob& job, int64_t first, int64_t last);
int64_t multiply_narrow(const MultiplyJob& job, int64_t first, int64_t last);
constexpr int narrow_cols = 16;
constexpr int narrow_depth = 64;

/// These two use all threads. The second spares OpenBLAS's extra passes: that packs A, and clears
/// the result, reads it back and writes it again.
void multiply_by_blas(const DirectJob& job, bool accumulates, bool is_triangle);
void multiply_in_one_pass(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out);
constexpr int64_t narrow_row_bytes = 256;

}  // namespace breakeven::cpu
