// All the int8 products of a tile in one launch, for compute capability 9.0. Blocks stay resident,
// in pairs that share their lines of B. In each, one thread has TMA fill a ring of
// stages, and two groups of four warps multiply them.
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>

#include <cute/arch/cluster_sm90.hpp>
#include <cute/tensor.hpp>

#include "cuda/device.cuh"
#include "cuda/driver.hpp"

namespace breakeven::cuda {
namespace {

using Form = PlaneForm;
using cute::Int;

constexpr int pair_size = 2;
constexpr int block_rows = hopper_tile / pair_size;
constexpr int stage_depth = plane_depth;
constexpr int stage_count = 4;
constexpr int group_size = 4 * warp_size;
constexpr int multiplying_warps = 8;
constexpr int threads = multiplying_warps * warp_size + group_size;
constexpr int warp_rows = block_rows / multiplying_warps;
constexpr int box_bytes = block_rows * stage_depth;
constexpr int band_height = 8;
/// A warp turns its results around in rows of this many bytes.
constexpr int run_bytes = 256;

struct Shared {
  int8_t a[stage_count][box_bytes];
  int8_t b[stage_count][pair_size * box_bytes];
  int4 runs[multiplying_warps][warp_rows][run_bytes / 16 + 1];
  cutlass::arch::ClusterTransactionBarrier filled[stage_count];
  cutlass::arch::ClusterBarrier emptied[stage_count];
};

/// A place in the ring of stages.
struct Turn {
  unsigned count = 0;

  __device__ int stage() const { return count % stage_count; }
  __device__ unsigned lap() const { return count / stage_count % 2; }
};

struct Work {
  struct Pass {
    int2 a;  ///< where the operand starts in its map
    int2 b;
    int steps;
  };

  CUtensorMap a;
  CUtensorMap b;
  std::array<Pass, max_moduli> passes;
  std::array<Reducer, max_moduli> reducers;
  int outputs;
  int passes_each;
  int k_parts;  ///< of every pass, whose sums are then added to the result
  int tiles_down;
  int tiles_across;
  Matrix out;
  int64_t output_stride;
};

/// One of `count` nearly equal parts of the inner axis.
struct KPart {
  int number;
  int count;

  __device__ int first(int steps) const { return steps * number / count; }
  __device__ int last(int steps) const { return steps * (number + 1) / count; }
};

/// Calls visit(output, part, first row, first column) for this block's tiles.
template <bool IsSplitK, class Visit>
__device__ void for_each_tile(const Work& work, Visit visit) {
  const int tiles = work.tiles_down * work.tiles_across;
  const int k_parts = IsSplitK ? work.k_parts : 1;
  for (int item = blockIdx.x / pair_size; item < tiles * work.outputs * k_parts;
       item += gridDim.x / pair_size) {
    // Tiles that run at once form a square, whose operands stay in the cache.
    const int tile = item % tiles;
    const int band = tile / (band_height * work.tiles_across);
    const int inside = tile % (band_height * work.tiles_across);
    const int height = lesser(band_height, work.tiles_down - band * band_height);
    const int across = band % 2 == 0 ? inside / height : work.tiles_across - 1 - inside / height;
    visit(
        item / tiles / k_parts, KPart{item / tiles % k_parts, k_parts},
        (band * band_height + inside % height) * hopper_tile + blockIdx.x % pair_size * block_rows,
        across * hopper_tile);
  }
}

template <bool IsSplitK>
__device__ void fill_stages(const Work& work, Shared& shared) {
  constexpr auto hint = static_cast<uint64_t>(cute::TMA::CacheHintSm90::EVICT_NORMAL);
  const int rank = blockIdx.x % pair_size;
  Turn turn;
  const auto await_room = [&] { shared.emptied[turn.stage()].wait(turn.lap() ^ 1); };
  for_each_tile<IsSplitK>(work, [&](int output, KPart k_part, int row, int col) {
    for (int number = work.passes_each - 1; number >= 0; --number) {
      const Work::Pass pass = work.passes[output + number];
      const int end = k_part.last(pass.steps) * stage_depth;
      for (int inner = k_part.first(pass.steps) * stage_depth; inner < end;
           inner += stage_depth, ++turn.count) {
        await_room();
        auto& filled = shared.filled[turn.stage()];
        filled.arrive_and_expect_tx((1 + pair_size) * box_bytes);
        auto* barrier = reinterpret_cast<uint64_t*>(&filled);
        cute::SM90_TMA_LOAD_2D::copy(&work.a, barrier, hint, shared.a[turn.stage()],
                                     pass.a.x + inner, pass.a.y + row);
        cute::SM90_TMA_LOAD_MULTICAST_2D::copy(
            &work.b, barrier, (1 << pair_size) - 1, hint, shared.b[turn.stage()] + rank * box_bytes,
            pass.b.x + inner, pass.b.y + col + rank * block_rows);
      }
    }
  });
  // The other block still signals this one, which must outlast that.
  for (int stage = 0; stage < stage_count; ++stage, ++turn.count) await_room();
}

/// Stores a warp's rows of a tile. Of every eight columns a thread has two, in two rows.
template <class Element, bool IsSplitK, class Sums>
__device__ void store_rows(const Work& work, Shared& shared, const Sums& sums, int output, int row,
                           int col) {
  constexpr int run_length = run_bytes / sizeof(Element);
  // Atomic additions take one entry each, and are quickest where a warp's lie side by side.
  using Piece = std::conditional_t<IsSplitK, int32_t, int4>;
  constexpr int lanes_per_run = lesser<int>(warp_size, run_bytes / sizeof(Piece));
  constexpr int piece_length = IsSplitK ? 1 : 16 / sizeof(Element);
  const int warp = threadIdx.x / warp_size;
  const int lane = threadIdx.x % warp_size;
  auto& runs = shared.runs[warp];
  const Reducer reducer = work.reducers[output];
  const int my_row = row + warp * warp_rows + lane / lanes_per_run;
  const int my_col = col + lane % lanes_per_run * piece_length;
  Element* target = work.out.at<Element>(my_row, my_col) + output * work.output_stride;
  BE_UNROLL
  for (int first = 0; first < hopper_tile; first += run_length) {
    __syncwarp();
    BE_UNROLL
    for (int i = 0; i < run_length / 2; i += 2) {
      const int32_t left = sums(first / 2 + i);
      const int32_t right = sums(first / 2 + i + 1);
      Element* place =
          reinterpret_cast<Element*>(runs[lane / 4 + i % 4 * 4]) + i / 4 * 8 + lane % 4 * 2;
      if constexpr (sizeof(Element) == 1) {
        *reinterpret_cast<uint16_t*>(place) = __byte_perm(
            reducer.lifted_residue(lifted(left)), reducer.lifted_residue(lifted(right)), 0x40);
      } else {
        *reinterpret_cast<int2*>(place) = {left, right};
      }
    }
    __syncwarp();
    BE_UNROLL
    for (int down = 0; down < warp_rows; down += warp_size / lanes_per_run) {
      const auto* pieces =
          reinterpret_cast<const Piece*>(runs[down + lane / lanes_per_run]) + lane % lanes_per_run;
      BE_UNROLL
      for (int along = 0; along < run_length; along += lanes_per_run * piece_length) {
        if (my_row + down >= work.out.rows || my_col + first + along >= work.out.cols) continue;
        auto* place = reinterpret_cast<Piece*>(target + down * work.out.row_stride + first + along);
        if constexpr (IsSplitK) {
          atomicAdd(place, pieces[along]);
        } else {
          *place = *pieces;
        }
      }
    }
  }
}

template <int Lines>
__device__ auto stages_of(int8_t* memory) {
  return cute::make_tensor(
      cute::make_smem_ptr(memory),
      cute::tile_to_shape(cute::GMMA::Layout_K_SW128_Atom<int8_t>{},
                          cute::Shape<Int<Lines>, Int<stage_depth>, Int<stage_count>>{}));
}

template <class Element, bool IsSplitK>
__device__ void multiply_stages(const Work& work, Shared& shared) {
  using cute::_;
  auto unit = cute::make_tiled_mma(cute::SM90_64x256x32_S32S8S8_SS_TN{},
                                   cute::Layout<cute::Shape<Int<2>, Int<1>, Int<1>>>{});
  const auto group =
      unit.get_slice(__shfl_sync(all_lanes, threadIdx.x / group_size, 0) * group_size);
  const auto a = group.make_fragment_A(group.partition_A(stages_of<block_rows>(shared.a[0])));
  const auto b = group.make_fragment_B(group.partition_B(stages_of<hopper_tile>(shared.b[0])));
  const unsigned lane = threadIdx.x % warp_size;
  const auto release = [&](Turn done) {
    shared.emptied[done.stage()].arrive(lane, lane < pair_size ? 1 : 0);
  };

  Turn turn;
  for_each_tile<IsSplitK>(work, [&](int output, KPart k_part, int row, int col) {
    auto sums = cute::partition_fragment_C(unit, cute::Shape<Int<block_rows>, Int<hopper_tile>>{});
    unit.accumulate_ = cute::GMMA::ScaleOut::Zero;
    for (int number = sizeof(Element) == 1 ? 0 : work.passes_each - 1;; --number) {
      const int whole = work.passes[output + number].steps;
      const int steps = k_part.last(whole) - k_part.first(whole);
      cute::warpgroup_fence_operand(sums);
      for (int step = 0; step < steps; ++step, ++turn.count) {
        shared.filled[turn.stage()].wait(turn.lap());
        cute::warpgroup_arrive();
        BE_UNROLL
        for (int part = 0; part < cute::size<2>(a); ++part) {
          cute::gemm(unit, a(_, _, part, turn.stage()), b(_, _, part, turn.stage()), sums);
          unit.accumulate_ = cute::GMMA::ScaleOut::One;
        }
        cute::warpgroup_commit_batch();
        cute::warpgroup_wait<1>();
        if (step > 0) release({turn.count - 1});
      }
      cute::warpgroup_wait<0>();
      cute::warpgroup_fence_operand(sums);
      release({turn.count - 1});
      if (number == 0) break;
      // Horner's rule. The tensor cores wrap, as these shifts do.
      BE_UNROLL
      for (int i = 0; i < cute::size(sums); ++i) sums(i) <<= 8;
    }
    store_rows<Element, IsSplitK>(work, shared, sums, output, row, col);
  });
}

template <class Element, bool IsSplitK = false>
__global__ void __cluster_dims__(pair_size) __launch_bounds__(threads, 1)
    multiply_by_wgmma(const __grid_constant__ Work work) {
  extern __shared__ __align__(1024) char memory[];
  auto& shared = *reinterpret_cast<Shared*>(memory);
  if (threadIdx.x < stage_count) {
    shared.filled[threadIdx.x].init(1);
    shared.emptied[threadIdx.x].init(pair_size * multiplying_warps);
    cutlass::arch::fence_barrier_init();
  }
  __syncwarp();
  cute::cluster_sync();
  if (threadIdx.x < multiplying_warps * warp_size) {
    cutlass::arch::warpgroup_reg_alloc<232>();
    multiply_stages<Element, IsSplitK>(work, shared);
  } else {
    cutlass::arch::warpgroup_reg_dealloc<40>();
    if (threadIdx.x == multiplying_warps * warp_size) fill_stages<IsSplitK>(work, shared);
  }
}

/// All of an operand's planes as one matrix. A box may run into the next plane, or be filled with
/// zeros past the last; what comes of those lines is not stored.
CUtensorMap map_of(const ConstMatrix& planes) {
  static const auto encode = BE_DRIVER(cuTensorMapEncodeTiled);
  const cuuint64_t extents[] = {static_cast<cuuint64_t>(planes.cols),
                                static_cast<cuuint64_t>(planes.rows)};
  const cuuint32_t box[] = {stage_depth, block_rows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  if (encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, 2, const_cast<void*>(planes.data), extents,
             extents, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    throw DeviceError("CUDA failed while describing planes to TMA");
  }
  return map;
}

int2 place_in(const ConstMatrix& planes, int64_t offset) {
  return {static_cast<int>(offset % planes.cols), static_cast<int>(offset / planes.cols)};
}

}  // namespace

void multiply_on_hopper(Backend& gpu, const MultiplyJob& job) {
  const Queue& queue = queue_of(gpu);
  const auto count = static_cast<int>(job.pairs.size());
  const bool is_folded = job.form == Form::folded;
  Work work{.a = map_of(job.a),
            .b = map_of(job.b),
            .passes = {},
            .reducers = Encoding::residues(count, range_of(DType::int32)).reducers,
            .outputs = is_folded ? 1 : count,
            .passes_each = is_folded ? count : 1,
            .k_parts = 1,
            .tiles_down = static_cast<int>(ceil_div(job.out().rows, hopper_tile)),
            .tiles_across = static_cast<int>(ceil_div(job.out().cols, hopper_tile)),
            .out = job.out(),
            .output_stride = job.out().rows * job.out().row_stride};
  for (int i = 0; i < count; ++i) {
    const PlanePair& pair = job.pairs[i];
    work.passes[i] = {place_in(job.a, pair.a_offset), place_in(job.b, pair.b_offset),
                      static_cast<int>(pair.depth / stage_depth)};
  }
  const int tiles = work.outputs * work.tiles_down * work.tiles_across;
  auto* kernel = multiply_by_wgmma<uint8_t>;
  if (job.form != Form::residues) {
    work.k_parts = hopper_split_k(job, queue.multiprocessors);
    kernel = work.k_parts > 1 ? multiply_by_wgmma<int32_t, true> : multiply_by_wgmma<int32_t>;
  }
  if (work.k_parts > 1) {
    check(cudaMemset2DAsync(job.out().data, job.out().row_stride * sizeof(int32_t), 0,
                            job.out().cols * sizeof(int32_t), job.out().rows * work.outputs,
                            queue.stream),
          "clearing a product");
  }
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared)),
        "preparing a kernel");
  const int pairs = lesser(tiles * work.k_parts, queue.multiprocessors / pair_size);
  kernel<<<pairs * pair_size, threads, sizeof(Shared), queue.stream>>>(work);
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace breakeven::cuda
