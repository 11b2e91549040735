#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

constexpr int64_t grain = 16 * kibibyte;

/// Products outermost, so that each loop over the run can be vectorised.
template <int Words>
void join_run(const JoinJob& job, int64_t row, int64_t col, int count,
              Wide<Words>* __restrict sums) {
  const Joining& joining = job.joining;
  std::array<double, max_run> quotients;
  Wide<Words> start = Wide<Words>::extend(joining.start);
  if (job.row_terms != nullptr) start.add_multiple(job.row_terms[row], 1);
  for (int i = 0; i < count; ++i) {
    sums[i] = start;
    quotients[i] = joining.quotient_start;
  }
  for (int index = 0; index < joining.products; ++index) {
    const int32_t* products = static_cast<const int32_t*>(job.products) +
                              index * job.product_stride + row * job.row_stride + col;
    for (int i = 0; i < count; ++i) joining.add(sums[i], index, products[i]);
    if (!joining.is_residues) continue;
    for (int i = 0; i < count; ++i) joining.add_quotient(quotients[i], index, products[i]);
  }
  if (joining.is_residues) {
    for (int i = 0; i < count; ++i) joining.reduce(sums[i], quotients[i]);
  }
  if (job.col_terms != nullptr) {
    for (int i = 0; i < count; ++i) sums[i].add_multiple(job.col_terms[col + i], 1);
  }
}

template <int Words>
int64_t join_rows(const JoinJob& job, int64_t first, int64_t last) {
  int64_t first_overflow = no_overflow;
  alignas(64) std::array<Wide<Words>, max_run> sums;
  for (int64_t row = first; row < last; ++row) {
    for (int64_t col = 0; col < job.epilogue.out.cols; col += max_run) {
      const auto count = static_cast<int>(lesser<int64_t>(max_run, job.epilogue.out.cols - col));
      vectorized([&] { join_run(job, row, col, count, sums.data()); });
      first_overflow = lesser(first_overflow, deliver(job.epilogue, row, col, sums.data(), count));
    }
  }
  return first_overflow;
}

}  // namespace

int64_t join(const JoinJob& job) {
  FirstOverflow overflow;
  const Matrix& out = job.epilogue.out;
  parallel_ranges(out.rows, ceil_div(grain, out.cols), [&](int64_t first, int64_t last) {
    visit_words(job.words,
                [&](auto words) { overflow.report(join_rows<words()>(job, first, last)); });
  });
  return overflow.lowest();
}

int64_t join_doubles(const double* values, const Epilogue& epilogue) {
  FirstOverflow overflow;
  const int64_t cols = epilogue.out.cols;
  parallel_ranges(epilogue.out.rows, ceil_div(grain, cols), [&](int64_t first, int64_t last) {
    overflow.report(deliver_rows(epilogue, first, last, [=](int64_t row, int64_t col) {
      return Wide<1>::from_bits(static_cast<int64_t>(values[row * cols + col]));
    }));
  });
  return overflow.lowest();
}

}  // namespace breakeven::cpu
