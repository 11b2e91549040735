#include "engine/pipeline.hpp"

namespace breakeven {
namespace {

/// Asking for the free memory takes longer than a job of this size.
constexpr int64_t surely_fits = 16 * mebibyte;

/// A dense copy on the GPU, of a view that may lie elsewhere.
struct Mirror {
  Buffer memory;
  View view;
};

/// The GPU's memory for the successive pieces of one array, of which the first is the largest.
class Ring {
 public:
  Mirror mirror_of(GpuBackend& gpu, const ConstView& original, const Dims& strides) {
    bytes_ = greater(bytes_, byte_count(original));
    auto idle = std::ranges::find_if(slots_, [&](const Slot& slot) {
      return slot.memory.use_count() == 1 && slot.bytes >= byte_count(original);
    });
    if (idle == slots_.end()) {
      idle = slots_.insert(idle, {gpu.allocate(bytes_), bytes_});
      gpu.wait();  // memory is ready for other streams once the allocating stream has reached it
    }
    return {idle->memory,
            {idle->memory.get(), original.dtype, original.shape, strides, gpu.location()}};
  }

 private:
  struct Slot {
    Buffer memory;
    int64_t bytes;
  };
  std::vector<Slot> slots_;
  int64_t bytes_ = 0;
};

/// The result's, then one for each input.
using Rings = std::array<Ring, 3>;

/// An axis that repeats one element is cut to that element.
ConstView without_repeats(ConstView view) {
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    if (view.strides[axis] == 0) view.shape[axis] = lesser<int64_t>(view.shape[axis], 1);
  }
  return view;
}

/// A piece with its place on the GPU.
struct Stage {
  Piece given;
  Piece resident;
  std::vector<Buffer> input_memory;
  Buffer out_memory;
};

Stage make_stage(GpuBackend& gpu, Rings& rings, const Piece& piece, const Stage& previous,
                 std::vector<Transfer>& uploads) {
  Stage stage{piece, piece, std::vector<Buffer>(piece.inputs.size()), nullptr};
  for (size_t i = 0; i < piece.inputs.size(); ++i) {
    const ConstView& input = piece.inputs[i];
    ConstView& resident = stage.resident.inputs[i];
    if (input.location.is_gpu()) continue;
    const auto shares_with = [&](const Stage& other, size_t j) {
      if (j >= other.given.inputs.size() || !is_same_view(input, other.given.inputs[j]))
        return false;
      resident = other.resident.inputs[j];
      stage.input_memory[i] = other.input_memory[j];
      return true;
    };
    if (shares_with(previous, i) || (i > 0 && shares_with(stage, 0))) continue;
    const ConstView distinct = without_repeats(input);
    const Mirror mirror = rings.at(i + 1).mirror_of(gpu, distinct, dense_strides_like(distinct));
    uploads.push_back({distinct, mirror.view});
    stage.input_memory[i] = mirror.memory;
    resident = mirror.view;
    resident.strides = broadcast_strides(distinct.shape, resident.strides, input.shape);
    resident.shape = input.shape;
  }
  if (piece.out.location.is_gpu()) return stage;
  if (previous.out_memory && is_same_view(piece.out, previous.given.out)) {
    stage.resident.out = previous.resident.out;
    stage.out_memory = previous.out_memory;
    return stage;
  }
  const Mirror mirror = rings[0].mirror_of(gpu, piece.out, dense_strides_like(piece.out));
  stage.resident.out = mirror.view;
  stage.out_memory = mirror.memory;
  return stage;
}

}  // namespace

int64_t memory_for(GpuBackend& gpu, int64_t job_bytes) {
  return job_bytes < surely_fits ? gpu.memory_cap() : gpu.available_memory();
}

int64_t run_pipeline(GpuBackend& gpu, const Pipeline& pipeline) {
  Rings rings;
  std::vector<Transfer> transfers;
  Stage current = make_stage(gpu, rings, pipeline.piece(0), {}, transfers);
  gpu.transfer(transfers);
  transfers.clear();

  Buffer downloading;
  for (int64_t index = 0; index < pipeline.pieces; ++index) {
    Stage next;
    if (index + 1 < pipeline.pieces)
      next = make_stage(gpu, rings, pipeline.piece(index + 1), current, transfers);
    pipeline.compute(index, current.resident);
    gpu.transfer(transfers);
    transfers.clear();
    gpu.wait();
    downloading = nullptr;
    if (current.out_memory && current.out_memory != next.out_memory) {
      downloading = current.out_memory;
      transfers.push_back({current.resident.out, current.given.out});
    }
    current = std::move(next);
    if (pipeline.poll) pipeline.poll();
  }
  gpu.transfer(transfers);
  return gpu.finish();
}

void move_across(GpuBackend& gpu, const ConstView& from, const View& to) {
  const bool is_upload = to.location.is_gpu();
  if (is_dense(is_upload ? ConstView(to) : from)) return gpu.transfer({{{from, to}}});
  const Mirror mirror =
      Ring().mirror_of(gpu, from, dense_strides_like(is_upload ? from : ConstView(to)));
  if (!is_upload) gpu.copy(from, mirror.view);
  gpu.wait();
  gpu.transfer({{is_upload ? Transfer{from, mirror.view} : Transfer{mirror.view, to}}});
  if (is_upload) gpu.copy(mirror.view, to);
  gpu.wait();
}

}  // namespace breakeven
