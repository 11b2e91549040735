#include <breakeven/errors.hpp>

#include "core/visit.hpp"
#include "cuda/device.cuh"
#include "cuda/driver.hpp"
#include "cuda/guarded_memory.hpp"
#include "cuda/replay_device.hpp"

namespace breakeven::cuda {
namespace {

constexpr int most_blocks = 1024;

template <class Bits>
__global__ void __launch_bounds__(block_size) tally_elements(const TallyJob job, Tally* tallies) {
  Tally mine;
  for (int64_t i = thread_number(); i < job.count; i += int64_t{gridDim.x} * block_size)
    mine.add<Bits>(job, i);
  mine =
      merge_across(mine, 1, block_size, [](Tally& own, const Tally& other) { own.merge(other); });
  if (threadIdx.x == 0) tallies[blockIdx.x] = mine;
}

template <class Bits>
__global__ void __launch_bounds__(block_size) poison_elements(const TallyJob job, Poisoning what) {
  for (int64_t i = thread_number(); i < job.count; i += int64_t{gridDim.x} * block_size)
    poison_element<Bits>(job, what, i);
}

/// With NaN, whichever float is read there.
__global__ void __launch_bounds__(block_size) fill_shared_memory(int words) {
  extern __shared__ uint32_t spoiled[];
  for (int i = static_cast<int>(threadIdx.x); i < words; i += block_size)
    static_cast<volatile uint32_t*>(spoiled)[i] = ~0U;
}

class CudaReplayDevice final : public ReplayDevice {
 public:
  CudaReplayDevice(int index, Instruments& instruments, const std::vector<Addresses>& wanted)
      : index_(index), instruments_(instruments) {
    for (const Addresses& addresses : wanted) {
      const auto [first, end] = addresses;
      CUdeviceptr given = 0;
      if (BE_DRIVER(cuMemAddressReserve)(&given, end - first, 0, first, 0) == CUDA_SUCCESS &&
          given == first)
        reserved_.push_back(addresses);
    }
  }

  Buffer map(const Addresses& pages) override {
    const auto holds = [&](const Addresses& own) {
      return own.first <= pages.first && pages.second <= own.second;
    };
    if (std::ranges::none_of(reserved_, holds))
      throw DeviceError("the program's addresses are taken");
    Buffer memory = map_pages(index_, pages.first, pages.second - pages.first);
    check(cudaMemset(memory.get(), 0, pages.second - pages.first), "clearing memory");
    finish();
    return memory;
  }
  Buffer allocate(int64_t bytes) override { return make_device_memory(bytes); }
  void copy(const void* from, void* to, int64_t bytes) override {
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying a recording");
    finish();
  }

  void load(const std::string& cubin_path, const std::string& entry) override {
    kernel_ = instruments_.load_kernel(cubin_ = cubin_path, entry);
  }
  void* variable(const std::string& name) override { return instruments_.variable(cubin_, name); }
  KernelFacts facts(const Geometry& geometry) override {
    return instruments_.facts(kernel_, geometry);
  }
  KernelTime run(const Geometry& geometry, void** arguments, bool is_cold) override {
    if (is_cold) instruments_.flush_cache();
    return instruments_.time([&] { instruments_.launch(kernel_, geometry, arguments, 0); });
  }
  void spoil_shared_memory() override {
    const int bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin, index_);
    check(cudaFuncSetAttribute(fill_shared_memory, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               bytes),
          "asking for shared memory");
    fill_shared_memory<<<4 * attribute(cudaDevAttrMultiProcessorCount, index_), block_size,
                         bytes>>>(bytes / 4);
    finish();
  }

  Tally tally(const TallyJob& job) override {
    std::vector<Tally> tallies(blocks_for(job));
    visit_bits(integer_dtype(job.format.bytes, false), [&](auto tag) {
      tally_elements<BE_TYPE(tag)>
          <<<tallies.size(), block_size>>>(job, static_cast<Tally*>(tallies_.get()));
    });
    copy(tallies_.get(), tallies.data(), std::ssize(tallies) * static_cast<int64_t>(sizeof(Tally)));
    Tally total;
    for (const Tally& each : tallies) total.merge(each);
    return total;
  }
  void poison(const TallyJob& job, Poisoning what) override {
    visit_bits(integer_dtype(job.format.bytes, false), [&](auto tag) {
      poison_elements<BE_TYPE(tag)><<<blocks_for(job), block_size>>>(job, what);
    });
    finish();
  }

 private:
  static unsigned blocks_for(const TallyJob& job) {
    return std::clamp<int64_t>(ceil_div(job.count, 4 * block_size), 1, most_blocks);
  }
  static void finish() {
    check(cudaGetLastError(), "launching a kernel");
    check(cudaDeviceSynchronize(), "checking a replay");
  }

  int index_;
  Instruments& instruments_;
  std::vector<Addresses> reserved_;  ///< until the process ends
  std::string cubin_;
  Kernel kernel_ = nullptr;
  DeviceMemory tallies_ = make_device_memory(most_blocks * sizeof(Tally));
};

}  // namespace

std::unique_ptr<ReplayDevice> open_replay_device(int index, Instruments& instruments,
                                                 const std::vector<Addresses>& wanted) {
  return std::make_unique<CudaReplayDevice>(index, instruments, wanted);
}

}  // namespace breakeven::cuda
