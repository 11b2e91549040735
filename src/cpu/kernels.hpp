// The CPU's steps. Backend documents them. Those that deliver entries return the
// lowest number of one that overflowed.
#pragma once

#include <breakeven/options.hpp>

#include "backend/backend.hpp"

namespace breakeven::cpu {

int64_t add(const AddJob& job);
int64_t sum(const SumJob& job);
void mix(const MixJob& job);

Range scan_integers(const ConstMatrix& matrix);
FloatSummary scan_floats(const ConstMatrix& lines, double* norms);

void split(const SplitJob& job);
void sum_offsets(const OffsetJob& job);

int64_t join(const JoinJob& job);
int64_t join_doubles(const double* values, const Sink& sink);

void multiply_planes(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out);
/// Method::native leaves every shape to OpenBLAS, which reports show as the peer.
void multiply_native(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out, bool accumulate,
                     Method method);
void multiply_triangle(const ConstMatrix& a, const Matrix& out, bool accumulate, Method method);
void mirror(const Matrix& first, int64_t count, int64_t stride);
int64_t multiply_direct(const DirectJob& job);
/// Whether multiply_direct leaves each entry of this product of bools at its first true term.
bool stops_at_true_terms(const ConstMatrix& a, const ConstMatrix& b, DType result);
/// Up to this many multiply-adds, a stack's floats are multiplied one term at a time.
constexpr int64_t tiny_float_work = 150;
void multiply_native_batch(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
                           const Batch& batch, Method method);
/// Whether a stack of these is multiplied in wide sums for less than a scan would cost.
bool takes_flagged_sums(const ConstMatrix& a, const ConstMatrix& b, DType result);
int64_t multiply_direct_batch(const DirectJob& job, const Batch& batch);

/// As multiply_planes, for CPUs on which oneDNN saturates.
void multiply_planes_by_pairs(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out);

}  // namespace breakeven::cpu
