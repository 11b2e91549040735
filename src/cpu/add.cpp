// Brings operands of any type and layout to the typed loops, on all threads.
#include <utility>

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
constexpr int64_t buffer_bytes = 8 * kibibyte;
constexpr int64_t pattern_bytes = 64 * kibibyte;
/// A shorter row would leave the vectors partly empty.
constexpr int64_t long_row_bytes = 64;

/// These return the place of the first sum that overflowed, or -1.
int64_t add_exactly(const ExactAdder& adder, const BlockAdd& block) {
  int64_t first = -1;
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto a = block.a.from(row, 0);
    const auto b = block.b.from(row, 0);
    const auto out = block.out.from(row, 0);
    for (int64_t i = 0; i < block.cols; ++i) {
      const bool fits =
          adder.add(load_as<Int128>(a.data, a.dtype, i * a.step),
                    load_as<Int128>(b.data, b.dtype, i * b.step), out.data, i * out.step);
      if (!fits && first < 0) first = row * block.cols + i;
    }
  }
  return first;
}

bool is_transposed(const Rows<const void>& rows) {
  return rows.row_step != 0 && magnitude(rows.step) > magnitude(rows.row_step);
}

/// Adds a block in tiles. Operands that the vector loop cannot take pass through dense buffers.
class TiledAdd {
 public:
  explicit TiledAdd(const BlockAdd& block)
      : block_(block),
        dtype_(block.out.dtype),
        joins_rows_(block.cols * size_of(dtype_) < long_row_bytes),
        is_tall_(is_transposed(block.a) || is_transposed(block.b)) {
    const int64_t room = buffer_bytes / size_of(dtype_);
    // A tall tile uses whole cache lines of a transposed operand.
    width_ = lesser(block.cols, is_tall_ ? greater(long_row_bytes, room / block.rows) : room);
    height_ = room / width_;
  }

  int64_t run() {
    int64_t first = -1;
    for (int64_t row = 0; row < block_.rows; row += height_) {
      for (int64_t col = 0; col < block_.cols; col += width_) {
        if (is_tall_ && col + width_ < block_.cols) prefetch_tile(row, col + width_);
        const int64_t place = add_tile(row, col);
        if (place >= 0 && (first < 0 || place < first)) first = place;
      }
    }
    return first;
  }

 private:
  struct Staging {
    alignas(64) std::array<std::byte, buffer_bytes> bytes;
    const void* source = nullptr;  ///< a row that repeats is copied only once
  };

  /// A tall tile's runs are too short for the hardware to foresee.
  void prefetch_tile(int64_t row, int64_t col) const {
    if (height_ < 16 || block_.rows < 16 ||
        block_.rows * block_.cols * size_of(dtype_) < 2 * mebibyte)
      return;
    const auto prefetch = [&](const auto& part) {
      const ConstMatrix tile =
          ConstMatrix{part.data, part.dtype, block_.rows, block_.cols, part.row_step, part.step}
              .block(row, col, height_, width_)
              .in_memory_order();
      const int64_t bytes = tile.cols * tile.col_stride * size_of(tile.dtype);
      for (int64_t run = 0; run < tile.rows && tile.col_stride <= 2; ++run) {
        const auto* start = static_cast<const char*>(tile.moved(run * tile.row_stride).data);
        for (int64_t at = 0; at < bytes; at += cache_line) __builtin_prefetch(start + at, 0, 2);
      }
    };
    prefetch(block_.a);
    prefetch(block_.b);
    prefetch(block_.out);
  }

  int64_t add_tile(int64_t row, int64_t col) {
    const int64_t rows = lesser(height_, block_.rows - row);
    const int64_t cols = lesser(width_, block_.cols - col);
    const auto matrix = [&](const auto& part) {
      return BasicMatrix{part.data, part.dtype, rows, cols, part.row_step, part.step};
    };
    const auto is_dense = [&](const auto& part) {
      return part.dtype == dtype_ && part.step == 1 && (!joins_rows_ || part.row_step == cols);
    };
    const auto staged = [&](const Rows<const void>& part, Staging& staging) -> Rows<const void> {
      if (is_dense(part)) return part;
      const Matrix dense{staging.bytes.data(), dtype_, rows, cols, width_, 1};
      if (part.row_step != 0 || std::exchange(staging.source, part.data) != part.data) {
        is_transposed(part) && rows >= 16
            ? copy_block(matrix(part).transposed(), dense.transposed())
            : copy_block(matrix(part), dense);
      }
      return {dense.data, dtype_, 1, width_};
    };
    const Rows<void> out = block_.out.from(row, col);
    const Rows<void> sums = is_dense(out) ? out : Rows<void>{sums_.data(), dtype_, 1, width_};
    const auto a = staged(block_.a.from(row, col), a_);
    const auto b = block_.b.is_constant() ? block_.b : staged(block_.b.from(row, col), b_);
    const bool is_one_run =
        a.row_step == cols && (b.row_step == cols || b.is_constant()) && sums.row_step == cols;
    const int64_t place =
        add_block({a, b, sums, is_one_run ? 1 : rows, is_one_run ? rows * cols : cols,
                   block_.checked, block_.subtracts, block_.is_cold && sums.data == out.data});
    if (sums.data != out.data) copy_block(matrix(sums), matrix(out));
    return place < 0 ? -1 : (row + place / cols) * block_.cols + col + place % cols;
  }

  Staging a_;
  Staging b_;
  alignas(64) std::array<std::byte, buffer_bytes> sums_;
  const BlockAdd& block_;
  DType dtype_;
  bool joins_rows_;
  bool is_tall_;
  int64_t width_;
  int64_t height_;
};

/// Whether strided arrays are quicker to add where they lie, one element at a time.
bool suits_scalars(const BlockAdd& block) {
  const int bytes = size_of(block.out.dtype);
  const int64_t step = greater(magnitude(block.a.step), magnitude(block.b.step));
  if (block.cols < 16) return false;
  if (block.out.step > (bytes >= 4 ? 1 : 2) && step <= 2 * block.out.step) return true;
  // The cache must keep a line for each column of a transposed operand, and in different sets.
  const auto stays_cached = [&](const Rows<const void>& rows) {
    return !is_transposed(rows) ||
           (block.cols <= (bytes == 8 ? 2048 : 512) && rows.step * bytes % 512 != 0);
  };
  // Buffers read one array at a time, which only narrow elements in the cache repay.
  const bool is_large = block.rows * block.cols * bytes >= mebibyte;
  return (bytes == 8 || (bytes == 4 && (step > 2 || is_large))) && stays_cached(block.a) &&
         stays_cached(block.b);
}

int64_t add_any_block(const AddJob& job, BlockAdd block) {
  if (block.a.step == 0 && block.b.step != 0 && !block.a.is_constant() && !job.subtracts)
    std::swap(block.a, block.b);
  if (job.needs_exact_adder(block.b.is_constant())) return add_exactly(job.exact_adder(), block);
  const auto& [a, b, out, rows, cols, checked, subtracts, is_cold] = block;
  const bool needs_cast = a.dtype != out.dtype || (b.dtype != out.dtype && !b.is_constant());
  const bool fills_vectors = cols * size_of(out.dtype) >= long_row_bytes && out.step == 1 &&
                             magnitude(a.step) == 1 && magnitude(b.step) <= 1;
  return !needs_cast && (fills_vectors || rows * cols < 64 || suits_scalars(block))
             ? add_block(block)
             : TiledAdd(block).run();
}

/// Where an operand repeats a small pattern that is not dense, the inner axes that it spans.
int pattern_axes(const AddJob& job, const Loop<3>& loop, int operand) {
  const DType dtype = (operand == 1 ? job.a : job.b).dtype;
  const Dims& strides = loop.strides[operand];
  const auto axes = static_cast<int>(
      strides.end() - std::ranges::find_if(strides, [](int64_t stride) { return stride != 0; }));
  if (axes < 2 || loop.shape.back() >= 256) return 0;
  const Dims shape(loop.shape.end() - axes, loop.shape.end());
  const bool is_small =
      element_count(shape) <= lesser(pattern_bytes / size_of(dtype), element_count(loop.shape) / 8);
  return is_small && Dims(strides.end() - axes, strides.end()) != row_major_strides(shape) ? axes
                                                                                           : 0;
}

/// Writes the pattern out in full, so that its axes may merge into one long row.
int64_t add_pattern(const AddJob& given, const Loop<3>& loop) {
  AddJob job = given;
  const int operand = pattern_axes(job, loop, 1) > 0 ? 1 : 2;
  const int axes = pattern_axes(job, loop, operand);
  const auto follow_loop = [&](auto& view, int i) {
    view.shape = loop.shape;
    view.strides = loop.strides[i];
  };
  follow_loop(job.out, 0);
  follow_loop(job.a, 1);
  follow_loop(job.b, 2);
  ConstView& whole = operand == 1 ? job.a : job.b;
  ConstView pattern = whole;
  for (int axis = 0; axis < loop.shape.size() - axes; ++axis) pattern.shape[axis] = 1;
  // On the stack, since an add in place must not run out of memory half way.
  alignas(64) std::array<std::byte, pattern_bytes> memory;
  const View dense{memory.data(), pattern.dtype, pattern.shape, row_major_strides(pattern.shape)};
  host_copy(pattern, dense);
  whole.data = dense.data;
  whole.strides = broadcast_strides(dense.shape, dense.strides, loop.shape);
  return add(job).overflow;
}

int threads_of(const AddJob& job, const Loop<3>& loop) {
  return threads_for(static_cast<double>(element_count(loop.shape) * size_of(job.out.dtype)),
                     grain_bytes);
}

bool has_pattern(const AddJob& job, const Loop<3>& loop) {
  return pattern_axes(job, loop, 1) > 0 || pattern_axes(job, loop, 2) > 0;
}

bool has_tiny_blocks(const AddJob& /*job*/, const Loop<3>& loop) {
  const int rank = loop.shape.size();
  return rank > 2 && loop.shape[rank - 1] * loop.shape[rank - 2] < 48 && loop.shape[rank - 3] >= 64;
}

/// Takes one place in many blocks at a time, as many as stay in the cache.
int64_t add_across_blocks(const AddJob& job, const Loop<3>& loop) {
  const int threads = threads_of(job, loop);
  constexpr int64_t band = 256;
  const int64_t cols = loop.shape.back();
  const int64_t places = cols * loop.shape[loop.shape.size() - 2];
  const Loop<3> blocks = loop.outer(2);
  const int64_t count = element_count(blocks.shape);
  FirstOverflow overflow;
  parallel_team(threads, [&](int member) {
    const int64_t last = count * (member + 1) / threads;
    for (int64_t next = count * member / threads; next < last;) {
      blocks.for_each_run(next, lesser(last, next + band), [&](auto offsets, int64_t length) {
        for (int64_t place = 0; place < places; ++place) {
          const auto run_of = [&](const auto& view, int i) {
            const int64_t inside = place / cols * loop.row_step(i) + place % cols * loop.step(i);
            return Rows{advance(view.data, view.dtype, offsets[i] + inside), view.dtype,
                        blocks.step(i), 0};
          };
          const int64_t block =
              add_any_block(job, {run_of(job.a, 1), run_of(job.b, 2), run_of(job.out, 0), 1, length,
                                  job.checked, job.subtracts});
          if (block >= 0) overflow.report(job.first_number + (next + block) * places + place);
        }
        next += length;
      });
    }
  });
  return overflow.lowest();
}

int64_t add_rows(const AddJob& job, const Loop<3>& loop) {
  const int64_t count = element_count(loop.shape);
  const int bytes = size_of(job.out.dtype);
  const bool is_cold = count * bytes >= cached_bytes;
  const auto rows_of = [&](const auto& view, const auto& offsets, int i) {
    return Rows{advance(view.data, view.dtype, offsets[i]), view.dtype, loop.step(i),
                loop.row_step(i)};
  };
  FirstOverflow overflow;
  // The elements from first to last - 1, but of each row only one of `parts` parts.
  const auto add_range = [&](int64_t first, int64_t last, int part, int parts) {
    int64_t number = job.first_number + first;
    loop.for_each_block(first, last, [&](auto offsets, int64_t rows, int64_t cols) {
      const int64_t left = cols * part / parts;
      const int64_t width = cols * (part + 1) / parts - left;
      for (int i = 0; i < 3; ++i) offsets[i] += left * loop.step(i);
      const int64_t place = add_any_block(
          job, {rows_of(job.a, offsets, 1), rows_of(job.b, offsets, 2),
                rows_of(job.out, offsets, 0), rows, width, job.checked, job.subtracts, is_cold});
      if (place >= 0) overflow.report(number + place / width * cols + left + place % width);
      number += rows * cols;
    });
  };
  const int threads = threads_of(job, loop);
  // Threads with a few rows each would all read every cache line of a transposed operand.
  const bool shares_columns =
      threads > 1 && loop.shape[0] < 64 * threads && loop.shape.back() >= 256 * threads &&
      greater(magnitude(loop.step(1)), magnitude(loop.step(2))) > 2 && loop.shape.size() > 1;
  parallel_team(threads, [&](int member) {
    if (shares_columns) return add_range(0, count, member, threads);
    add_range(count * member / threads, count * (member + 1) / threads, 0, 1);
  });
  return overflow.lowest();
}

constexpr auto kernels = std::to_array<ArrayKernel<int64_t, AddJob, Loop<3>>>({
    {"repeated pattern", has_pattern, add_pattern},
    {"across tiny blocks", has_tiny_blocks, add_across_blocks},
    {"rows", always, add_rows},
});

}  // namespace

Done add(const AddJob& job) {
  const Loop<3> loop = job.loop();
  const auto& kernel = first_that_applies(kernels, job, loop);
  return {kernel.run(job, loop), kernel.name};
}

}  // namespace breakeven::cpu
