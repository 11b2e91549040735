// Brings operands of any type and layout to the typed loops, on all threads.
#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "cpu/block_add.hpp"
#include "cpu/deliver.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

/// The bytes of a result that repay waking a thread.
constexpr int64_t grain_bytes = 64 * kibibyte;
/// A larger result would leave the cache anyway, and writing past it spares reading it first.
constexpr int64_t cached_bytes = 32 * mebibyte;
constexpr int64_t buffer_elements = 1024;

/// These return the place of the first sum that overflowed, or -1.
int64_t add_row_exactly(const ExactAdder& adder, const BlockAdd& row) {
  const auto& [a, b, out, rows, cols, checked, is_cold] = row;
  int64_t first = -1;
  for (int64_t i = 0; i < cols; ++i) {
    const bool fits =
        adder.add(load_as<Int128>(a.data, a.dtype, i * a.step),
                  load_as<Int128>(b.data, b.dtype, i * b.step), out.data, i * out.step);
    if (!fits && first < 0) first = i;
  }
  return first;
}

int64_t cast_and_add_row(const BlockAdd& row) {
  alignas(64) std::array<std::array<uint64_t, buffer_elements>, 2> buffers;
  const DType dtype = row.out.dtype;
  int64_t first = -1;
  for (int64_t at = 0; at < row.cols; at += buffer_elements) {
    const int64_t count = lesser(buffer_elements, row.cols - at);
    const auto cast = [&](const Rows<const void>& input, void* buffer) -> Rows<const void> {
      if (input.dtype == dtype) return input;
      copy_run(input.data, input.dtype, input.step, buffer, dtype, 1, count);
      return {buffer, dtype, 1, 0};
    };
    const int64_t place =
        add_block({cast(row.a.from(0, at), buffers[0].data()),
                   row.b.is_constant() ? row.b : cast(row.b.from(0, at), buffers[1].data()),
                   row.out.from(0, at), 1, count, row.checked});
    if (place >= 0 && first < 0) first = at + place;
  }
  return first;
}

int64_t add_any_block(const AddJob& job, BlockAdd block) {
  if (block.a.step == 0 && block.b.step != 0 && !block.a.is_constant() && !job.subtracts)
    std::swap(block.a, block.b);
  const bool is_exact = job.needs_exact_adder(block.b.is_constant());
  if (!is_exact && block.a.dtype == job.out.dtype &&
      (block.b.dtype == job.out.dtype || block.b.is_constant()))
    return add_block(block);
  int64_t first = -1;
  for (int64_t i = 0; i < block.rows; ++i) {
    const BlockAdd row{block.a.from(i, 0), block.b.from(i, 0), block.out.from(i, 0), 1,
                       block.cols,         block.checked};
    const int64_t place =
        is_exact ? add_row_exactly(job.exact_adder(), row) : cast_and_add_row(row);
    if (place >= 0 && first < 0) first = i * block.cols + place;
  }
  return first;
}

}  // namespace

int64_t add(const AddJob& job) {
  const Loop<3> loop = job.loop();
  const int64_t count = element_count(loop.shape);
  const int bytes = size_of(job.out.dtype);
  const bool is_cold = count * bytes >= cached_bytes;
  const auto rows_of = [&](const auto& view, const auto& offsets, int i) {
    return Rows{advance(view.data, view.dtype, offsets[i]), view.dtype, loop.step(i),
                loop.row_step(i)};
  };
  FirstOverflow overflow;
  parallel_ranges(count, grain_bytes / bytes, [&](int64_t first, int64_t last) {
    int64_t number = job.first_number + first;
    loop.for_each_block(first, last, [&](const auto& offsets, int64_t rows, int64_t cols) {
      const int64_t place =
          add_any_block(job, {rows_of(job.a, offsets, 1), rows_of(job.b, offsets, 2),
                              rows_of(job.out, offsets, 0), rows, cols, job.checked, is_cold});
      if (place >= 0) overflow.report(number + place);
      number += rows * cols;
    });
  });
  return overflow.lowest();
}

}  // namespace breakeven::cpu
