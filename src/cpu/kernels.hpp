// The CPU's steps. Backend documents them. Those that deliver entries return the lowest number of
// one that overflowed.
#pragma once

#include "backend/backend.hpp"

namespace breakeven::cpu {

const Architecture& architecture();

struct Done {
  int64_t overflow;
  const char* kernel;
};

Done add(const AddJob& job);
Done sum(const SumJob& job);
void mix(const MixJob& job);
void mirror(const Matrix& first, int64_t count, int64_t stride);

Range scan_integers(const ConstMatrix& matrix);
FloatSummary scan_floats(const ConstMatrix& lines, double* norms);

void split(const SplitJob& job);
void sum_offsets(const OffsetJob& job);

int64_t join(const JoinJob& job);
int64_t join_doubles(const double* values, const Epilogue& epilogue);

}  // namespace breakeven::cpu
