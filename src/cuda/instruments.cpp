#include "cuda/instruments.hpp"

#include <fmt/ranges.h>

#include <thread>

#include <map>
#include "core/units.hpp"
#include "cuda/gpu.hpp"
#include "cuda/guarded_memory.hpp"
#include "cuda/kernel_timer.hpp"
#include "cuda/textbook.hpp"

namespace breakeven::cuda {
namespace {

dim3 to_dim3(const std::array<int64_t, 3>& extents) {
  return {static_cast<unsigned>(extents[0]), static_cast<unsigned>(extents[1]),
          static_cast<unsigned>(extents[2])};
}

bool is_within(const std::array<int64_t, 3>& extents, const std::array<int, 3>& most) {
  return std::ranges::equal(
      extents, most, [](int64_t extent, int limit) { return extent >= 1 && extent <= limit; });
}

class CudaInstruments final : public Instruments {
 public:
  explicit CudaInstruments(const GpuInfo& gpu) : gpu_(gpu), device_(gpu.index) {}

  void copy(const void* from, void* to, int64_t bytes, int number) override {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream(number)), "copying");
  }

  void launch(Kernel kernel, const Geometry& geometry, void** arguments, int number) override {
    check(cudaLaunchKernel(kernel, to_dim3(geometry.grid), to_dim3(geometry.block), arguments,
                           geometry.shared_bytes, stream(number)),
          "launching a kernel");
  }

  KernelFacts facts(Kernel kernel, const Geometry& geometry) override {
    cudaFuncAttributes attributes{};
    check(cudaFuncGetAttributes(&attributes, kernel), "loading a kernel");
    KernelFacts facts{attributes.numRegs,
                      static_cast<int64_t>(attributes.sharedSizeBytes) + geometry.shared_bytes};
    if (!is_within(geometry.block, gpu_.max_block) ||
        geometry.threads() > attributes.maxThreadsPerBlock) {
      facts.problem = fmt::format("a block of this kernel holds at most {} threads, within {}",
                                  attributes.maxThreadsPerBlock, fmt::join(gpu_.max_block, " x "));
    } else if (!is_within(geometry.grid, gpu_.max_grid)) {
      facts.problem = fmt::format("the grid must lie within {}", fmt::join(gpu_.max_grid, " x "));
    } else if (facts.shared_bytes > gpu_.max_shared_bytes_per_block) {
      facts.problem = fmt::format("a block has at most {} of shared memory",
                                  format_bytes(gpu_.max_shared_bytes_per_block));
    } else {
      if (geometry.shared_bytes > attributes.maxDynamicSharedSizeBytes) {
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(geometry.shared_bytes)),
              "asking for shared memory");
      }
      int blocks = 0;
      check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                &blocks, kernel, static_cast<int>(geometry.threads()), geometry.shared_bytes),
            "asking for the occupancy");
      facts.occupancy = static_cast<double>(blocks * round_up(geometry.threads(), 32)) /
                        attribute(cudaDevAttrMaxThreadsPerMultiProcessor, gpu_.index);
    }
    return facts;
  }

  void wait(Wait how) override {
    for (int number = 0; number < busy_; ++number) wait_for(streams_[number].get(), how);
    busy_ = 0;
  }

  void wait_for_device() override { check(cudaDeviceSynchronize(), "running a function"); }

  int64_t cache_bytes() const override { return attribute(cudaDevAttrL2CacheSize, gpu_.index); }
  void flush_cache() override { timer().flush_cache(); }
  KernelTime time(const std::function<void()>& queue) override { return timer().time(queue); }

  double lost_share() override { return timer().lost_share(); }

  int mark(int number) override {
    if (marked_ == std::ssize(marks_)) marks_.push_back(make_event(cudaEventDefault));
    check(cudaEventRecord(marks_[marked_].get(), stream(number)), "recording an event");
    return marked_++;
  }

  std::vector<double> take_marks() override {
    wait(Wait::automatic);
    std::vector<double> seconds;
    for (int i = 0, count = std::exchange(marked_, 0); i < count; ++i) {
      float milliseconds = 0;
      check(cudaEventElapsedTime(&milliseconds, marks_[0].get(), marks_[i].get()),
            "reading an event");
      seconds.push_back(milliseconds * 1e-3);
    }
    return seconds;
  }

  Kernel load_kernel(const std::string& cubin_path, const std::string& entry) override {
    cudaLibrary_t& library = libraries_[cubin_path];
    if (library == nullptr)
      check(cudaLibraryLoadFromFile(&library, cubin_path.c_str(), nullptr, nullptr, 0, nullptr,
                                    nullptr, 0),
            "loading a kernel");
    cudaKernel_t kernel = nullptr;
    check(cudaLibraryGetKernel(&kernel, library, entry.c_str()), "loading a kernel");
    return kernel;
  }

  void* variable(const std::string& cubin_path, const std::string& symbol) override {
    void* address = nullptr;
    check(cudaLibraryGetGlobal(&address, nullptr, libraries_.at(cubin_path), symbol.c_str()),
          "finding a variable");
    return address;
  }

  Buffer allocate_guarded(int64_t bytes, int alignment) override {
    return cuda::allocate_guarded(gpu_.index, bytes, alignment);
  }

  Kernel textbook_kernel(Op op, DType dtype, int per_thread) const override {
    return find_textbook_kernel(op, dtype, per_thread);
  }

 private:
  cudaStream_t stream(int number) {
    while (std::ssize(streams_) <= number) streams_.push_back(make_stream());
    busy_ = greater(busy_, number + 1);
    return streams_[number].get();
  }

  KernelTimer& timer() {
    return timer_ ? *timer_ : timer_.emplace(stream(0), cache_bytes(), gpu_.clock_hertz);
  }

  /// CUDA's own flags for these would change how every library in the process waits.
  void wait_for(cudaStream_t queue, Wait how) {
    cudaError_t status = cudaSuccess;
    if (how == Wait::automatic) {
      status = cudaStreamSynchronize(queue);
    } else if (how == Wait::block) {
      check(cudaEventRecord(sleeper_.get(), queue), "waiting");
      status = cudaEventSynchronize(sleeper_.get());
    } else {
      while ((status = cudaStreamQuery(queue)) == cudaErrorNotReady) {
        if (how == Wait::yield) std::this_thread::yield();
      }
    }
    check(status, "running a kernel");
  }

  GpuInfo gpu_;
  DeviceGuard device_;
  std::vector<Stream> streams_;
  int busy_ = 0;  ///< streams below this may have work
  std::vector<Event> marks_;
  int marked_ = 0;
  Event sleeper_ = make_event(cudaEventBlockingSync | cudaEventDisableTiming);
  std::optional<KernelTimer> timer_;
  std::map<std::string, cudaLibrary_t> libraries_;
};

}  // namespace

std::unique_ptr<Instruments> open_instruments(int index) {
  return std::make_unique<CudaInstruments>(usable_gpu(index));
}

}  // namespace breakeven::cuda
