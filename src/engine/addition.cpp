#include "engine/addition.hpp"

#include "core/tiling.hpp"
#include "engine/piecewise.hpp"

namespace breakeven {
namespace {

/// A job this small is one piece, and on the CPU it needs none of their bookkeeping.
constexpr int64_t few_elements = int64_t{1} << 20;

ConstView broadcast(const ConstView& view, const Dims& shape) {
  return {view.data, view.dtype, shape, broadcast_strides(view.shape, view.strides, shape),
          view.location};
}

int64_t add_in_pieces(Backend& backend, AddJob job, const Options& options, bool may_stop) {
  const bool passes_b_by_value = is_constant(job.b) && !job.b.location.is_gpu();
  // With the axes in the order of memory, each piece is one stretch of the numbering.
  const Loop<3> loop = job.loop();
  job.out.shape = job.a.shape = job.b.shape = loop.shape;
  job.out.strides = loop.strides[0];
  job.a.strides = loop.strides[1];
  job.b.strides = loop.strides[2];

  const auto host_size = [](const ConstView& view) {
    return view.location.is_gpu() ? 0 : size_of(view.dtype);
  };
  const int64_t bytes_each =
      host_size(job.out) + host_size(job.a) + (passes_b_by_value ? 0 : host_size(job.b));
  Piecewise worker(backend, bytes_each * element_count(loop.shape), job.a);
  const Dims numbering = row_major_strides(loop.shape);
  const Tiling tiling(loop.shape, cut_to(loop.shape, numbering, worker.most_elements(bytes_each)));

  const auto cut = [&](int64_t index) {
    const Dims origin = tiling.origin(index);
    Piece piece{{tiling.part(job.a, origin)}, tiling.part(job.out, origin)};
    if (!passes_b_by_value) piece.inputs.push_back(tiling.part(job.b, origin));
    return piece;
  };
  const auto compute = [&](int64_t index, const Piece& piece) {
    const Dims origin = tiling.origin(index);
    note_kernel(options,
                backend.add({piece.inputs[0],
                             passes_b_by_value ? tiling.part(job.b, origin) : piece.inputs[1],
                             piece.out, job.checked, job.subtracts, offset_of(origin, numbering)}));
  };
  return worker.run({tiling.count(), cut, compute, may_stop ? options.poll : nullptr});
}

/// Turns the axes around along which the result runs backwards through memory.
void face_forwards(AddJob& job) {
  for (int axis = 0; axis < job.out.shape.size(); ++axis) {
    if (job.out.strides[axis] >= 0) continue;
    job.a = flipped(job.a, axis);
    job.b = flipped(job.b, axis);
    job.out = flipped(job.out, axis);
  }
}

/// The index of the entry that is number `number` in the order of out's memory.
Dims index_of(int64_t number, const View& out) {
  const Dims axes = axes_by_stride(out.strides);
  Dims index = out.shape;
  for (int at = axes.size() - 1; at >= 0; --at) {
    const auto axis = static_cast<int>(axes[at]);
    index[axis] = number % out.shape[axis];
    if (out.strides[axis] < 0) index[axis] = out.shape[axis] - 1 - index[axis];
    number /= out.shape[axis];
  }
  return index;
}

}  // namespace

std::optional<Dims> run_addition(Backend& backend, Backend& host, const ConstView& a,
                                 const ConstView& b, const View& out, const Options& options) {
  const int64_t count = element_count(out.shape);
  if (count == 0) return std::nullopt;
  const bool checked =
      options.overflow == Overflow::error && !is_float(out.dtype) && out.dtype != DType::boolean;
  AddJob job{broadcast(a, out.shape), broadcast(b, out.shape), out, checked};
  const bool is_in_place = a.data == out.data && a.location == out.location;
  if (!is_in_place && is_constant(job.a)) std::swap(job.a, job.b);
  face_forwards(job);

  const bool is_whole = count <= few_elements && !backend.location().is_gpu();
  if (is_whole) note_kernel(options, backend.add(job));
  const int64_t overflow =
      is_whole ? backend.finish() : add_in_pieces(backend, job, options, !is_in_place);
  if (overflow == no_overflow) return std::nullopt;
  if (is_in_place) {
    // Wrapping loses nothing, so subtracting restores every element.
    job.checked = false;
    job.subtracts = true;
    const bool is_on_host = !out.location.is_gpu() && !b.location.is_gpu();
    add_in_pieces(is_on_host ? host : backend, job, options, false);
  }
  return index_of(overflow, out);
}

}  // namespace breakeven
