// Brings operands of any type and layout to the dense loop, on all threads.
#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/dense_add.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

/// The bytes of a result that repay waking a thread.
constexpr int64_t grain_bytes = 64 * kibibyte;
/// A larger result would leave the cache anyway, and writing past it spares reading it first.
constexpr int64_t cached_bytes = 32 * mebibyte;
constexpr int64_t buffer_elements = 1024;

/// Part of one run of an array.
template <class Void>
struct Strip {
  Void* data;
  DType dtype;
  int64_t step;

  Strip from(int64_t index) const { return {advance(data, dtype, index * step), dtype, step}; }
  bool is_dense(DType wanted) const { return step == 1 && dtype == wanted; }
};

using Input = Strip<const void>;

int64_t add_exactly(const ExactAdder& adder, const Input& a, const Input& b, const Strip<void>& out,
                    int64_t count) {
  int64_t first = -1;
  for (int64_t i = 0; i < count; ++i) {
    const bool fits =
        adder.add(load_as<Int128>(a.data, a.dtype, i * a.step),
                  load_as<Int128>(b.data, b.dtype, i * b.step), out.data, i * out.step);
    if (!fits && first < 0) first = i;
  }
  return first;
}

/// Returns the place of the first sum that overflowed, or -1.
int64_t add_run(const AddJob& job, Input a, Input b, const Strip<void>& out, int64_t count,
                bool is_cold) {
  if (a.step == 0 && !job.subtracts) std::swap(a, b);
  const DType dtype = out.dtype;
  DenseAdd run{dtype, a.data, b.data, out.data, count, job.checked, b.step == 0, b.dtype};
  const auto survives_cast = [&](const Input& input) {
    return !job.checked || input.dtype == dtype || range_of(dtype).contains(range_of(input.dtype));
  };
  if (job.subtracts || !survives_cast(a) || (!run.is_b_constant && !survives_cast(b))) {
    return add_exactly(job.exact_adder(), a, b, out, count);
  }
  if (a.is_dense(dtype) && (run.is_b_constant || b.is_dense(dtype)) && out.step == 1) {
    run.is_cold = is_cold && count >= buffer_elements;
    return add_dense(run);
  }

  alignas(64) std::array<std::array<uint64_t, buffer_elements>, 2> buffers;
  const auto dense = [&](const Input& input, void* buffer) -> const void* {
    if (input.is_dense(dtype)) return input.data;
    copy_run(input.data, input.dtype, input.step, buffer, dtype, 1, run.count);
    return buffer;
  };
  int64_t first = -1;
  for (int64_t at = 0; at < count; at += buffer_elements) {
    run.count = lesser(buffer_elements, count - at);
    run.a = dense(a.from(at), buffers[0].data());
    if (!run.is_b_constant) run.b = dense(b.from(at), buffers[1].data());
    run.out = out.step == 1 ? out.from(at).data : buffers[0].data();
    if (const int64_t place = add_dense(run); place >= 0 && first < 0) first = at + place;
    if (out.step != 1) copy_run(run.out, dtype, 1, out.from(at).data, dtype, out.step, run.count);
  }
  return first;
}

}  // namespace

int64_t add(const AddJob& job) {
  const Loop<3> loop = job.loop();
  const int64_t count = element_count(loop.shape);
  const int bytes = size_of(job.out.dtype);
  const bool is_cold = count * bytes >= cached_bytes;
  const auto strip = [&](const auto& view, const auto& offsets, int i) {
    return Strip{advance(view.data, view.dtype, offsets[i]), view.dtype, loop.step(i)};
  };
  FirstOverflow overflow;
  parallel_ranges(count, grain_bytes / bytes, [&](int64_t first, int64_t last) {
    int64_t number = job.first_number + first;
    loop.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
      const int64_t place = add_run(job, strip(job.a, offsets, 1), strip(job.b, offsets, 2),
                                    strip(job.out, offsets, 0), length, is_cold);
      if (place >= 0) overflow.report(number + place);
      number += length;
    });
  });
  return overflow.lowest();
}

}  // namespace breakeven::cpu
