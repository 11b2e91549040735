#include "hardware/simulated_gpu.hpp"

#include <cstring>

#include "core/settings.hpp"
#include "core/shape.hpp"
#include "cuda/products.hpp"

namespace breakeven::simulated {
namespace {

constexpr int64_t whole_memory = 8 * gibibyte;
constexpr int rubbish = 0xA5;

GpuInfo like_an_h100(int index) {
  return {.index = index,
          .name = "Simulated GPU",
          .capability_major = 9,
          .multiprocessors = 132,
          .memory_bytes = whole_memory,
          .peak_bytes_per_second = 3e12,
          .clock_hertz = 2e9,
          .float32_to_float64_ratio = 2,
          .max_threads_per_block = 1024,
          .max_block = {1024, 1024, 64},
          .max_grid = {INT32_MAX, 65535, 65535},
          .max_shared_bytes_per_block = 48 * kibibyte};
}

}  // namespace

void Gpu::queue(int stream, Work work) {
  const std::scoped_lock lock(mutex);
  streams_[stream].push_back(std::move(work));
}

void Gpu::run_next(int stream) {
  const Work work = std::move(streams_[stream].front());
  streams_[stream].pop_front();
  if (streams_[stream].empty()) streams_.erase(stream);
  work();
}

void Gpu::run(size_t count) {
  const std::scoped_lock lock(mutex);
  for (; count > 0 && !streams_.empty(); --count)
    run_next(std::next(streams_.begin(), static_cast<int>(random_() % streams_.size()))->first);
}

void Gpu::run_some() { run(std::array<size_t, 3>{0, random_() % 8, SIZE_MAX}[random_() % 3]); }
void Gpu::run_all() { run(SIZE_MAX); }

void Gpu::wait_for(int stream) {
  const std::scoped_lock lock(mutex);
  while (streams_.contains(stream)) run_next(stream);
}

Buffer Gpu::allocate(int64_t bytes, bool is_scratch) {
  const std::scoped_lock lock(mutex);
  if (is_scratch) {
    if (allocations_left == 0 || bytes > available_memory())
      throw MemoryError("the simulated GPU is full, or BREAKEVEN_GPU_MEMORY is reached");
    if (allocations_left > 0) --allocations_left;
    scratch_bytes_ += bytes;
  }
  const Buffer memory = allocate_host(greater<int64_t>(bytes, 1));
  auto* first = static_cast<char*>(memory.get());
  allocations_[first] = bytes;
  const auto spoil = [=] { std::memset(memory.get(), rubbish, bytes); };
  is_scratch ? queue(-1, spoil) : spoil();
  return {first, [=, this](void* /*address*/) {
            const std::scoped_lock lock(mutex);
            allocations_.erase(first);
            if (!is_scratch) return run_all();
            scratch_bytes_ -= bytes;
            queue(-1, spoil);
          }};
}

bool Gpu::owns(const void* address) {
  const std::scoped_lock lock(mutex);
  const auto found = allocations_.lower_bound(static_cast<const char*>(address));
  return found != allocations_.end() && address < found->first + found->second;
}

void Gpu::require_own(const ConstView& view) {
  if (element_count(view.shape) == 0) return;
  std::array<int64_t, 2> ends{};
  for (int axis = 0; axis < view.shape.size(); ++axis)
    ends[view.strides[axis] > 0 ? 1 : 0] += (view.shape[axis] - 1) * view.strides[axis];
  const std::scoped_lock lock(mutex);
  const auto* first = static_cast<const char*>(advance(view.data, view.dtype, ends[0]));
  const auto found = allocations_.lower_bound(first);
  if (found == allocations_.end() ||
      advance(view.data, view.dtype, ends[1] + 1) > found->first + found->second)
    throw std::logic_error("the simulated GPU was given memory that is not its own");
}

int64_t Gpu::memory_cap() const { return gpu_memory_setting().value_or(whole_memory); }

int64_t Gpu::available_memory() {
  const std::scoped_lock lock(mutex);
  return memory_cap() - scratch_bytes_;
}

int64_t Gpu::allocated_bytes() {
  const std::scoped_lock lock(mutex);
  int64_t total = 0;
  for (const auto& [first, bytes] : allocations_) total += bytes;
  return total;
}

void Gpu::count_call() {
  if (calls_left == 0) throw DeviceError("the simulated GPU has failed");
  if (calls_left > 0) --calls_left;
}

const cuda::Inventory& Machine::gpus() {
  static const cuda::Inventory two{{like_an_h100(0), like_an_h100(1)}};
  return two;
}

std::unique_ptr<Backend> Machine::open(Location device, void* stream) {
  if (!device.is_gpu()) return Hardware::open(device, stream);
  return open_backend(gpu(device.gpu), device.gpu);
}

Rates Machine::rates(Location device) {
  Rates known = Hardware::rates(device);
  if (device.is_gpu()) known.architecture = &cuda::any_gpu();
  return known;
}

}  // namespace breakeven::simulated
