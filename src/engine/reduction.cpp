#include "engine/reduction.hpp"

#include "core/tiling.hpp"
#include "engine/addition.hpp"
#include "engine/piecewise.hpp"

namespace breakeven {
namespace {

/// A piece takes at least this many terms of each sum, so that carries cost little beside them.
constexpr int64_t least_depth = 256;

Dims head(const Dims& dims, int count) { return {dims.begin(), dims.begin() + count}; }
Dims tail(const Dims& dims, int from) { return {dims.begin() + from, dims.end()}; }

/// The kept axes lie in the order of the terms' memory.
int64_t sum_in_pieces(Backend& backend, const ConstView& terms, const View& out,
                      const Options& options) {
  const bool checked =
      options.overflow == Overflow::error && !is_float(out.dtype) && out.dtype != DType::boolean;
  SumEpilogue epilogue{
      .dtype = out.dtype, .has_long_terms = size_of(terms.dtype) == 8, .checked = checked};
  if (checked) epilogue.limits = Limits::of(out.dtype);
  const int64_t count = element_count(terms.shape);
  if (count <= mebibyte && !backend.location().is_gpu()) {
    note_kernel(options, backend.sum(sum_job(terms, out, epilogue)));
    return backend.finish();
  }

  const int kept = out.shape.size();
  const int64_t depth = element_count(tail(terms.shape, kept));
  const auto host_bytes = [](const ConstView& view) {
    return view.location.is_gpu() ? 0 : byte_count(view);
  };
  const int64_t moved = host_bytes(terms) + host_bytes(out);
  Piecewise worker(backend, moved, terms);
  const int64_t most =
      worker.most_elements(ceil_div(moved, greater(count, element_count(out.shape))));

  const Dims numbering = row_major_strides(out.shape);
  const int64_t most_sums = greater<int64_t>(1, most / std::clamp<int64_t>(depth, 1, least_depth));
  const Dims piece = cut_to(cut_to(terms.shape, numbering, most_sums), terms.strides, most);
  const Tiling tiling(terms.shape, piece);
  const int64_t pieces_each = Tiling(tail(terms.shape, kept), tail(piece, kept)).count();
  Buffer carry;
  if (pieces_each > 1)
    carry = backend.allocate(element_count(head(piece, kept)) * SumEpilogue::carry_bytes);
  epilogue.carry = carry.get();

  const auto cut = [&](int64_t index) {
    const Dims origin = tiling.origin(index);
    return Piece{{tiling.part(terms, origin)}, tiling.part(out, origin)};
  };
  const auto compute = [&](int64_t index, const Piece& resident) {
    epilogue.first_number = offset_of(tiling.origin(index), numbering);
    epilogue.is_first = index % pieces_each == 0;
    epilogue.is_last = index % pieces_each == pieces_each - 1;
    note_kernel(options, backend.sum(sum_job(resident.inputs[0], resident.out, epilogue)));
  };
  return worker.run({tiling.count(), cut, compute, options.poll});
}

}  // namespace

SumJob sum_job(const ConstView& terms, const View& out, SumEpilogue epilogue) {
  const int kept = out.shape.size();
  const Dims numbering = row_major_strides(out.shape);
  const Dims kept_strides = head(terms.strides, kept);
  const Dims reduced_strides = tail(terms.strides, kept);
  epilogue.out = out.data;
  return {terms.data,
          terms.dtype,
          {out.shape, {&numbering, &kept_strides, &out.strides}},
          {tail(terms.shape, kept), {&reduced_strides}},
          epilogue};
}

std::optional<Dims> run_reduction(Backend& backend, const ConstView& terms, const View& out,
                                  const Options& options) {
  if (element_count(out.shape) == 0) return std::nullopt;
  ConstView firsts = terms;
  firsts.shape = out.shape;
  firsts.strides = head(terms.strides, out.shape.size());
  if (element_count(terms.shape) == element_count(out.shape) && !is_constant(firsts)) {
    // Sums of one term are a cast, which add does in a single pass.
    constexpr uint8_t zero = 0;
    return run_addition(backend, backend, firsts, view(&zero, {}), out, options);
  }
  const Dims order = axes_by_stride(head(terms.strides, out.shape.size()));
  const View ordered = permuted(out, order);
  ConstView forwards = permuted(terms, order);
  for (int axis = order.size(); axis < terms.shape.size(); ++axis) {
    if (terms.strides[axis] < 0 && terms.shape[axis] > 0) forwards = flipped(forwards, axis);
  }
  const int64_t overflow = sum_in_pieces(backend, forwards, ordered, options);
  if (overflow == no_overflow) return std::nullopt;
  const Dims place = unravel(overflow, ordered.shape);
  Dims index = place;
  for (int axis = 0; axis < order.size(); ++axis)
    index[static_cast<int>(order[axis])] = place[axis];
  return index;
}

}  // namespace breakeven
