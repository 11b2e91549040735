#include "engine/batch.hpp"

#include "backend/blas_layout.hpp"
#include "core/threads.hpp"
#include "cpu/kernels.hpp"
#include "engine/piecewise.hpp"
#include "plan/product_cost.hpp"

namespace breakeven {
namespace {

template <class Void>
BasicMatrix<Void> first_of(const BasicView<Void>& stack) {
  return {stack.data,     stack.dtype,      stack.shape[1],
          stack.shape[2], stack.strides[1], stack.strides[2]};
}

/// Only the first matrix, where they are all the same one.
ConstView distinct(const ConstView& stack) {
  return stack.strides[0] == 0 ? slice(stack, 0, 0, 1) : stack;
}

/// Its matrices are row-major, or else column-major.
View dense_room(Backend& backend, const Dims& shape, DType dtype, Buffer& memory,
                bool is_row_major = true) {
  memory = backend.allocate(element_count(shape) * size_of(dtype));
  return {memory.get(), dtype, shape,
          is_row_major ? row_major_strides(shape) : Dims{shape[1] * shape[2], 1, shape[1]},
          backend.location()};
}

ConstView dense_copy(Backend& backend, const ConstView& stack, DType dtype, Buffer& memory) {
  const ConstView source = distinct(stack);
  const View dense =
      dense_room(backend, source.shape, dtype, memory, first_of(stack).is_row_major());
  backend.copy(source, dense);
  return {dense.data, dtype, stack.shape,
          broadcast_strides(dense.shape, dense.strides, stack.shape), dense.location};
}

void multiply_floats(Backend& backend, ConstView a, ConstView b, const View& out,
                     bool is_triangle = false) {
  std::array<Buffer, 3> memory;
  for (int i = 0; ConstView* operand : {&a, &b}) {
    Buffer& room = memory[i++];
    if (operand->dtype == out.dtype && operand->strides[0] >= 0 &&
        BlasLayout::of(first_of(*operand)))
      continue;
    *operand = dense_copy(backend, *operand, out.dtype, room);
  }
  const auto layout = BlasLayout::of(first_of(out));
  const bool is_apart = out.strides[0] >= out.shape[1] * out.strides[1];
  const View target = layout && layout->row_major && is_apart
                          ? out
                          : dense_room(backend, out.shape, out.dtype, memory[2]);
  backend.multiply_native_batch(first_of(a), first_of(b), first_of(target),
                                {out.shape[0], a.strides[0], b.strides[0], target.strides[0], 0,
                                 is_triangle && first_of(out).is_row_major()});
  if (memory[2]) backend.copy(target, out);
}

/// Whether exact float64 would be faster, were the values small enough.
bool prefers_doubles(const BatchedProduct& product, DType direct, const Rates& rates) {
  const View& out = product.out;
  const Extents size{out.shape[1], product.a.shape[2], out.shape[2]};
  // A CPU multiplies the smallest matrices one term at a time, whatever their type.
  if (!rates.is_gpu && size.multiply_adds() <= cpu::tiny_float_work) return false;
  const int64_t count = out.shape[0];
  const int64_t elements = count * (size.m * size.k + size.k * size.n + size.m * size.n);
  const double casts =
      3 * rates.pass(0) + rates.pass(static_cast<double>(elements * (size_of(out.dtype) + 8)));
  // The results are delivered as one tall matrix.
  return out.strides[0] == size.m * out.strides[1] &&
         casts + predict_batch(size, count, DType::float64, rates) <
             predict_batch(size, count, direct, rates);
}

/// False where memory is short. `sink` is that of the first matrix.
bool multiply_as_doubles(Backend& backend, const ConstView& a, const ConstView& b, Sink sink) {
  Buffer memory;
  try {
    multiply_floats(
        backend, a, b,
        dense_room(backend, {a.shape[0], a.shape[1], b.shape[1]}, DType::float64, memory));
  } catch (const MemoryError&) {
    return false;
  }
  sink.out.rows *= a.shape[0];
  backend.join_doubles(static_cast<const double*>(memory.get()), sink);
  return true;
}

void multiply_integers(Backend& backend, const BatchedProduct& product, bool wraps,
                       const Rates& rates) {
  auto [a, b, out, first_number, number_step, is_triangle] = product;
  const int64_t k = a.shape[2];
  std::array ranges{range_of(a.dtype), range_of(b.dtype)};
  Sums sums = sums_for(ranges[0], ranges[1], k, out.dtype, wraps);
  const auto suits_doubles = [&] {
    return prefers_doubles(product, sums.direct_words == 0 ? DType::int32 : DType::int64, rates);
  };
  const auto fits_doubles = [&] { return ProductBound(ranges[0], ranges[1], k).fits_doubles(); };
  std::array<Buffer, 2> memory;
  const bool is_flagged =
      !rates.is_gpu && cpu::takes_flagged_sums(first_of(a), first_of(b), out.dtype);
  if (sums.words > 1 ? !is_flagged : !fits_doubles() && suits_doubles()) {
    const auto flat = [&](ConstView& stack, Buffer& room) {
      ConstMatrix lines = first_of(stack);
      lines.rows *= stack.shape[0];
      // Short lines are quicker to copy and scan than to scan where they lie.
      if (stack.strides[0] == stack.shape[1] * stack.strides[1] &&
          lines.in_memory_order().cols >= (rates.is_gpu ? 32 : 16) && lines.is_row_major())
        return lines;
      if (!is_dense(distinct(stack))) stack = dense_copy(backend, stack, stack.dtype, room);
      return ConstMatrix::dense(stack.data, stack.dtype, 1, element_count(distinct(stack).shape));
    };
    ranges = backend.scan_integers(flat(a, memory[0]), flat(b, memory[1]));
    sums = sums_for(ranges[0], ranges[1], k, out.dtype, wraps);
  }
  Sink sink{
      .out = first_of(out), .checked = sums.checked, .numbering = {first_number, out.shape[2], 1}};
  if (sums.checked) sink.limits = Limits::of(out.dtype);
  if (fits_doubles() && suits_doubles() && multiply_as_doubles(backend, a, b, sink)) return;
  backend.multiply_direct_batch(
      {first_of(a), first_of(b), sums.direct_words, sink},
      {out.shape[0], a.strides[0], b.strides[0], out.strides[0], number_step});
}

}  // namespace

bool suits_batch(const Extents& size, DType result, bool is_gpu) {
  const double edge = is_gpu ? (is_float(result) ? 1200 : 320) : (is_float(result) ? 256 : 128);
  return size.k > 0 && size.multiply_adds() <= edge * edge * edge &&
         greater(size.m, greater(size.k, size.n)) <= 1 << 16;
}

double predict_batch(const Extents& size, int64_t count, DType result, const Rates& rates) {
  const auto [m, k, n] = size;
  double rate = size_of(result) == 8 ? rates.direct64 : rates.direct32;
  if (is_float(result)) rate = result == DType::float32 ? rates.float32 : rates.float64;
  // Small matrices fill only part of a vector, or of a block.
  Extents worked{m + 8, k + 8, n + 8};
  if (rates.is_gpu && lesser(m, n) > 32) worked = {round_up(m, 64), k + 8, round_up(n, 64)};
  const double each = worked.multiply_adds() / rate;
  return rates.pass(static_cast<double>(count * (m * k + k * n + m * n) * size_of(result)),
                    static_cast<double>(count) * each);
}

int64_t run_batch(Location device, const BatchedProduct& whole, const Rates& rates,
                  const Options& options) {
  const int64_t count = whole.out.shape[0];
  const auto host_bytes = [](const ConstView& stack) {
    return stack.location.is_gpu() || stack.strides[0] == 0 ? 0 : byte_count(slice(stack, 0, 0, 1));
  };
  const bool has_host_data =
      !whole.a.location.is_gpu() || !whole.b.location.is_gpu() || !whole.out.location.is_gpu();
  const int64_t bytes_each = greater<int64_t>(
      has_host_data ? 1 : 0, host_bytes(whole.a) + host_bytes(whole.b) + host_bytes(whole.out));
  Piecewise worker(device, options.stream, count * bytes_each, whole.a, options.method);
  // The elements of a piece bound its scratch, and its multiply-adds the time until Ctrl-C is
  // heard.
  const auto [m, k, n] = Extents{whole.a.shape[1], whole.a.shape[2], whole.b.shape[1]};
  int64_t most = lesser((int64_t{1} << (device.is_gpu() ? 28 : 24)) / (m * k + k * n + m * n),
                        (int64_t{1} << (device.is_gpu() ? 36 : 30)) / (m * k * n));
  const double seconds_each =
      predict_batch({m, k, n}, most, whole.out.dtype, rates) / static_cast<double>(most);
  if (most > 0) most = lesser(most, static_cast<int64_t>(max_tile_seconds / seconds_each));
  if (worker.streams()) most = lesser(most, worker.most_elements(bytes_each));
  most = greater<int64_t>(most, device.is_gpu() ? 1 : thread_count());

  const auto cut = [&](int64_t index) {
    return Piece{{slice(whole.a, 0, index * most, most), slice(whole.b, 0, index * most, most)},
                 slice(whole.out, 0, index * most, most)};
  };
  const auto compute = [&](int64_t index, const Piece& piece) {
    if (is_float(piece.out.dtype))
      return multiply_floats(worker.backend(), piece.inputs[0], piece.inputs[1], piece.out,
                             whole.is_triangle);
    multiply_integers(worker.backend(),
                      {piece.inputs[0], piece.inputs[1], piece.out,
                       whole.first_number + index * most * whole.number_step, whole.number_step},
                      options.overflow == Overflow::wrap, rates);
  };
  return worker.run({ceil_div(count, most), cut, compute, options.poll});
}

}  // namespace breakeven
