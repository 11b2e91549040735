#include <algorithm>

#include "cuda/device.cuh"
#include "cuda/kernel_timer.hpp"

namespace breakeven::cuda {
namespace {

struct Signals {
  volatile int is_open;
  volatile float hertz;
  volatile float lost_share;
};

__device__ uint64_t nanoseconds() {
  uint64_t now = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

/// It gives up by itself, since lazy loading or a profiler may make a launch wait for it.
__global__ void hold_stream(const Signals* signals) {
  const uint64_t end = nanoseconds() + 1'000'000;
  while (signals->is_open == 0 && nanoseconds() < end) {
  }
}

__global__ void read_clock(Signals* signals) {
  // The timer of older cards ticks once a microsecond, so the count starts on a tick.
  const uint64_t before = nanoseconds();
  uint64_t start = before;
  while (start == before) start = nanoseconds();
  const long long first_cycle = clock64();
  uint64_t now = start;
  while (now < start + 8000) now = nanoseconds();
  signals->hertz =
      1e9F * static_cast<float>(clock64() - first_cycle) / static_cast<float>(now - start);
}

/// Processes take turns on a GPU, and the clock jumps over the others' turns.
__global__ void count_lost_time(Signals* signals) {
  constexpr uint64_t window = 12'000'000;
  constexpr uint64_t shortest_turn = 100'000;
  const uint64_t start = nanoseconds();
  uint64_t last = start;
  uint64_t lost = 0;
  while (last < start + window) {
    const uint64_t now = nanoseconds();
    if (now - last > shortest_turn) lost += now - last;
    last = now;
  }
  signals->lost_share = static_cast<float>(lost) / static_cast<float>(last - start);
}

/// Reading leaves clean lines. Writing would leave the timed kernel to pay for their write-back.
__global__ void read_filler(uint4* zeros) {
  if (zeros[thread_number()].x != 0) zeros->y = 1;
}

}  // namespace

KernelTimer::KernelTimer(cudaStream_t stream, int64_t cache_bytes, double clock_hertz)
    : stream_(stream),
      clock_hertz_(clock_hertz),
      filler_bytes_(round_up(3 * cache_bytes, block_size * sizeof(uint4))),
      filler_(make_device_memory(filler_bytes_)),
      signals_(make_pinned(sizeof(Signals))) {
  check(cudaMemsetAsync(filler_.get(), 0, filler_bytes_, stream_), "preparing the timer");
  std::array<double, 15> idle{};
  for (double& seconds : idle) seconds = time([] {}).seconds;
  std::ranges::sort(idle);
  overhead_ = idle[idle.size() / 2];
}

void KernelTimer::flush_cache() {
  read_filler<<<filler_bytes_ / sizeof(uint4) / block_size, block_size, 0, stream_>>>(
      static_cast<uint4*>(filler_.get()));
  check(cudaStreamSynchronize(stream_), "emptying the cache");
}

double KernelTimer::lost_share() {
  auto* signals = static_cast<Signals*>(signals_.get());
  count_lost_time<<<1, 1, 0, stream_>>>(signals);
  check(cudaStreamSynchronize(stream_), "looking for other work on the GPU");
  return signals->lost_share;
}

KernelTime KernelTimer::time(const std::function<void()>& queue) {
  constexpr double least_clock_share = 0.75;
  constexpr double resolution = 32e-9;
  auto* signals = static_cast<Signals*>(signals_.get());
  signals->is_open = 0;
  hold_stream<<<1, 1, 0, stream_>>>(signals);
  check(cudaEventRecord(start_.get(), stream_), "timing a kernel");
  queue();
  check(cudaEventRecord(stop_.get(), stream_), "timing a kernel");
  read_clock<<<1, 1, 0, stream_>>>(signals);
  signals->is_open = 1;
  check(cudaStreamSynchronize(stream_), "running a kernel");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "timing a kernel");
  return {greater(resolution, milliseconds * 1e-3 - overhead_),
          signals->hertz < least_clock_share * clock_hertz_};
}

}  // namespace breakeven::cuda
