// Stands for this folder when the build has no CUDA.
#include "cuda/gpu.hpp"
#include "cuda/instruments.hpp"
#include "cuda/products.hpp"
#include "cuda/replay_device.hpp"

namespace breakeven::cuda {
namespace {

[[noreturn]] void refuse() { throw DeviceError("no GPU: " + inventory().no_gpu_reason); }

}  // namespace

const Inventory& inventory() {
  static const Inventory none{{}, "this breakeven was built without CUDA (BREAKEVEN_CUDA=OFF)"};
  return none;
}

bool is_started() { return false; }
std::unique_ptr<GpuBackend> open(int /*index*/, void* /*caller_stream*/) { refuse(); }
std::unique_ptr<Instruments> open_instruments(int /*index*/) { refuse(); }
std::unique_ptr<ReplayDevice> open_replay_device(int /*index*/, Instruments& /*instruments*/,
                                                 const std::vector<Addresses>& /*wanted*/) {
  refuse();
}
bool can_guard_memory(int /*index*/) { refuse(); }
Buffer allocate_array(int /*index*/, int64_t /*bytes*/) { refuse(); }
Buffer allocate_pinned(int64_t /*bytes*/) { refuse(); }
bool is_pinned(const ConstView& /*view*/) { return false; }
void release_memory() {}

void multiply_shallow(Backend& /*gpu*/, const MultiplyJob& /*job*/, int /*kept_lines*/) {
  refuse();
}
void multiply_dots(Backend& /*gpu*/, const MultiplyJob& /*job*/, int /*lines*/) { refuse(); }
void multiply_tiles(Backend& /*gpu*/, const MultiplyJob& /*job*/, Tile /*tile*/) { refuse(); }
void multiply_entries(Backend& /*gpu*/, const MultiplyJob& /*job*/) { refuse(); }
void multiply_by_cublas(Backend& /*gpu*/, const MultiplyJob& /*job*/) { refuse(); }
void multiply_on_hopper(Backend& /*gpu*/, const MultiplyJob& /*job*/) { refuse(); }

}  // namespace breakeven::cuda
