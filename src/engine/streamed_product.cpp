#include "engine/streamed_product.hpp"

#include "engine/piecewise.hpp"
#include "engine/tile_runner.hpp"
#include "plan/product_cost.hpp"

namespace breakeven {
namespace {

constexpr int64_t least_overlapped_bytes = 64 * mebibyte;
/// Each piece prepares the other operand again, so a few large ones overlap best.
constexpr int64_t overlapping_pieces = 4;
constexpr int64_t least_overlapped_lines = 1024;

/// Bounds the time between two chances to hear Ctrl-C.
constexpr int64_t max_piece_bytes = 4 * gibibyte;

int64_t host_bytes(const ConstView& view, int64_t elements) {
  return view.location.is_gpu() ? 0 : elements * size_of(view.dtype);
}

/// Enough to overlap copies with arithmetic, and small enough that two of them fit in `memory`.
Extents choose_pieces(const ConstView& a, const ConstView& b, const View& out, int64_t memory) {
  const Extents size{a.shape[0], greater<int64_t>(a.shape[1], 1), b.shape[0]};
  Extents piece = size;
  int64_t& longer = size.m >= size.n ? piece.m : piece.n;
  const int64_t moved = host_bytes(a, size.m * size.k) + host_bytes(b, size.n * size.k) +
                        host_bytes(out, size.m * size.n);
  if (moved > least_overlapped_bytes) {
    const int64_t part = round_up(ceil_div(longer, overlapping_pieces), 256);
    longer = lesser(longer, greater(part, least_overlapped_lines));
  }

  const auto resident_bytes = [&] {
    const bool cuts_k = piece.k < size.k;
    const auto copies = [](bool changes) { return changes ? 2 : 1; };
    const int64_t entries = piece.m * piece.n;
    return host_bytes(a, piece.m * piece.k) * copies(cuts_k || piece.m < size.m) +
           host_bytes(b, piece.n * piece.k) * copies(cuts_k || piece.n < size.n) +
           host_bytes(out, entries) * (entries < size.m * size.n ? 3 : 1) +
           (cuts_k ? entries * static_cast<int64_t>(sizeof(Accumulator)) : 0);
  };
  while (resident_bytes() > lesser(memory, max_piece_bytes)) {
    int64_t& lines = piece.m >= piece.n ? piece.m : piece.n;
    int64_t& cut = piece.k > 32 * lines || lines == 1 ? piece.k : lines;
    if (cut == 1) break;
    cut = cut > 512 ? round_up(ceil_div(cut, 2), 128) : ceil_div(cut, 2);
  }
  return piece;
}

/// Each piece is some whole matrices.
int64_t stream_stack(GpuBackend& gpu, ProductEngine& engine, const Product& product,
                     const std::array<Location, 3>& places, const Options& options) {
  const Batch& batch = product.batch;
  const ConstView a = stack_of(product.a, batch.count, batch.a_stride, places[0]);
  const ConstView b = stack_of(product.b, batch.count, batch.b_stride, places[1]);
  const View out = stack_of(product.out, batch.count, batch.out_stride, places[2]);
  int64_t bytes_each = 1;
  for (const ConstView& stack : {a, b, ConstView(out)})
    bytes_each += host_bytes(stack, stack.strides[0] == 0 ? 0 : stack.shape[1] * stack.shape[2]);
  Piecewise pieces(gpu, batch.count * bytes_each, a);
  const int64_t most = greater<int64_t>(1, pieces.most_elements(bytes_each));
  const auto cut = [&](int64_t index) {
    return Piece{{slice(a, 0, index * most, most), slice(b, 0, index * most, most)},
                 slice(out, 0, index * most, most)};
  };
  const auto compute = [&](int64_t index, const Piece& piece) {
    const auto first_of = [](const auto& stack) {
      return BasicMatrix{stack.data,     stack.dtype,      stack.shape[1],
                         stack.shape[2], stack.strides[1], stack.strides[2]};
    };
    Numbering numbering = product.numbering;
    numbering.first += index * most * batch.number_step;
    engine.multiply({first_of(piece.inputs[0]),
                     first_of(piece.inputs[1]),
                     first_of(piece.out),
                     numbering,
                     {},
                     false,
                     {piece.out.shape[0], piece.inputs[0].strides[0], piece.inputs[1].strides[0],
                      piece.out.strides[0], batch.number_step}});
  };
  return pieces.run({ceil_div(batch.count, most), cut, compute, options.poll});
}

}  // namespace

int64_t stream_product(GpuBackend& gpu, ProductEngine& engine, const Product& product,
                       const std::array<Location, 3>& places, const Options& options) {
  if (product.batch.count > 1) return stream_stack(gpu, engine, product, places, options);
  const ConstView a = product.a.view(places[0]);
  const ConstView b = product.b.view(places[1]);
  const View out = product.out.view(places[2]);
  const int64_t total = byte_count(a) + byte_count(b) + byte_count(out);
  // Smaller pieces would cross the link so often that failing, and so using the CPU, is better.
  const int64_t least = options.device ? 64 * kibibyte : 32 * mebibyte;
  // The other half is for the engine's scratch.
  const Extents piece = choose_pieces(a, b, out, greater(least, memory_for(gpu, total) / 2));
  const Extents counts = tile_counts({a.shape[0], a.shape[1], b.shape[0]}, piece);
  Buffer sums;
  if (counts.k > 1 && !is_float(out.dtype)) {
    sums = gpu.allocate(piece.m * piece.n * sizeof(Accumulator));
  }

  const auto origin = [&](int64_t index) {
    return Extents{index / counts.k % counts.m * piece.m, index % counts.k * piece.k,
                   index / counts.k / counts.m * piece.n};
  };
  const auto cut = [&](int64_t index) {
    const auto [row, inner, col] = origin(index);
    return Piece{{slice(slice(a, 0, row, piece.m), 1, inner, piece.k),
                  slice(slice(b, 0, col, piece.n), 1, inner, piece.k)},
                 slice(slice(out, 0, row, piece.m), 1, col, piece.n)};
  };
  const auto compute = [&](int64_t index, const Piece& resident) {
    const auto [row, inner, col] = origin(index);
    const Carry carry{static_cast<Accumulator*>(sums.get()), resident.out.shape[1], inner == 0,
                      index % counts.k == counts.k - 1};
    engine.multiply({matrix_of(resident.inputs[0]), matrix_of(resident.inputs[1]),
                     matrix_of(resident.out), product.numbering.from(row, col), carry});
  };
  return run_pipeline(gpu, {counts.m * counts.k * counts.n, cut, compute, options.poll});
}

}  // namespace breakeven
