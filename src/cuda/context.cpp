#include "cuda/context.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "core/settings.hpp"
#include "core/units.hpp"

namespace breakeven::cuda {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<int, Context*> contexts;
};

Registry& registry() {
  static auto* all = new Registry;
  return *all;
}

MemoryPool make_pool(int index) {
  if (attribute(cudaDevAttrMemoryPoolsSupported, index) == 0) return {};
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, index};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &properties), "creating a memory pool");
  MemoryPool owned(pool);
  // Beyond this, freed memory goes back to the driver at the end of each call.
  uint64_t kept = lesser(memory_cap(index), usable_gpu(index).memory_bytes / 4);
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept),
        "creating a memory pool");
  return owned;
}

}  // namespace

int64_t memory_cap(int index) {
  const int64_t whole = usable_gpu(index).memory_bytes;
  return lesser(gpu_memory_setting().value_or(whole), whole);
}

void Queue::wait() const { check(cudaStreamSynchronize(stream), "computing"); }

Context& Context::of(int index) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().contexts.find(index);
  if (found != registry().contexts.end()) return *found->second;
  return *registry().contexts.emplace(index, new Context(index)).first->second;
}

std::vector<Context*> Context::all() {
  const std::scoped_lock lock(registry().mutex);
  std::vector<Context*> existing;
  for (const auto& [index, context] : registry().contexts) existing.push_back(context);
  return existing;
}

Context::Context(int index)
    : index_(index),
      stream_(make_stream()),
      pool_(make_pool(index)),
      mailbox_(make_pinned(Queue::mailbox_bytes + 2 * sizeof(int))),
      reports_(make_device_memory(2 * sizeof(long long))),
      notepad_(make_device_memory(Queue::notepad_bytes)) {
  auto* firsts = static_cast<long long*>(reports_.get());
  auto* flags = static_cast<int*>(advance(mailbox_.get(), DType::uint8, Queue::mailbox_bytes));
  queue_ = {stream_.get(),
            usable_gpu(index).multiprocessors,
            {firsts, flags},
            {firsts + 1, flags + 1},
            mailbox_.get(),
            [this](int64_t bytes) { return allocate(bytes); },
            static_cast<char*>(notepad_.get())};
  reset(queue_.overflow);
  reset(queue_.surprise);
}

void Context::lock() {
  if (is_held_here())
    throw DeviceError(fmt::format("gpu:{} is in use by the call that this one interrupts", index_));
  mutex_.lock();
  holder_ = std::this_thread::get_id();
}

void Context::unlock() {
  holder_ = std::thread::id();
  mutex_.unlock();
}

Cublas& Context::cublas() { return cublas_ ? *cublas_ : cublas_.emplace(stream_.get()); }

Stager& Context::stager() { return stager_ ? *stager_ : stager_.emplace(index_); }

Buffer Context::allocate(int64_t bytes) {
  void* memory = nullptr;
  cudaError_t status = cudaErrorMemoryAllocation;
  if (bytes_in_use_ + bytes <= memory_cap(index_)) {
    const size_t size = greater<int64_t>(bytes, 1);
    status = pool_ ? cudaMallocFromPoolAsync(&memory, size, pool_.get(), stream_.get())
                   : cudaMalloc(&memory, size);
  }
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw MemoryError(fmt::format("gpu:{} is out of memory: {} needed, {} available{}", index_,
                                  format_bytes(bytes), format_bytes(available_memory()),
                                  gpu_memory_setting() ? " under BREAKEVEN_GPU_MEMORY" : ""));
  }
  check(status, "allocating");
  bytes_in_use_ += bytes;
  return {memory, [this, bytes](void* block) {
            bytes_in_use_ -= bytes;
            pool_ ? cudaFreeAsync(block, stream_.get()) : cudaFree(block);
          }};
}

int64_t Context::available_memory() {
  size_t unclaimed = 0;
  size_t total = 0;
  check(cudaMemGetInfo(&unclaimed, &total), "asking for free memory");
  uint64_t claimed = bytes_in_use_;
  if (pool_) {
    check(cudaMemPoolGetAttribute(pool_.get(), cudaMemPoolAttrReservedMemCurrent, &claimed),
          "asking for free memory");
  }
  const int64_t ours = lesser(static_cast<int64_t>(unclaimed + claimed), memory_cap(index_));
  return greater<int64_t>(0, ours - bytes_in_use_);
}

void Context::release_memory() {
  queue_.wait();
  if (pool_) check(cudaMemPoolTrimTo(pool_.get(), 0), "releasing memory");
  stager_.reset();
}

int64_t Context::take(const OverflowReport& report) {
  if (*report.flag == 0) return no_overflow;
  int64_t first = 0;
  check(cudaMemcpyAsync(&first, report.first, sizeof first, cudaMemcpyDeviceToHost, stream_.get()),
        "reading a result");
  reset(report);
  return first;
}

void Context::reset(const OverflowReport& report) const {
  check(cudaMemcpyAsync(report.first, &no_overflow, sizeof no_overflow, cudaMemcpyHostToDevice,
                        stream_.get()),
        "starting the GPU");
  queue_.wait();
  *report.flag = 0;
}

}  // namespace breakeven::cuda
