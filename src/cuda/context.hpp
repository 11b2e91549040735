#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <thread>

#include "cuda/cublas.hpp"
#include "cuda/gpu.hpp"
#include "cuda/handles.hpp"
#include "cuda/kernels.hpp"
#include "cuda/stager.hpp"

namespace breakeven::cuda {

/// What breakeven keeps for one GPU between calls. Hold its lock, with that GPU current.
class Context {
 public:
  /// Made on first use and never destroyed, because CUDA may be gone before static destructors run.
  static Context& of(int index);

  /// The contexts that exist.
  static std::vector<Context*> all();

  int index() const { return index_; }
  /// Throws a DeviceError where this thread holds it already, as a signal's handler may.
  void lock();
  void unlock();
  bool is_held_here() const { return holder_ == std::this_thread::get_id(); }
  const Queue& queue() const { return queue_; }
  Cublas& cublas();
  Stager& stager();

  int64_t available_memory();
  void release_memory();

  /// Call when the stream is idle.
  int64_t take(const OverflowReport& report);

 private:
  explicit Context(int index);
  Buffer allocate(int64_t bytes);
  void reset(const OverflowReport& report) const;

  int index_;
  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  Stream stream_;
  MemoryPool pool_;  ///< empty where the driver has no stream-ordered allocator
  PinnedMemory mailbox_;
  DeviceMemory reports_;
  DeviceMemory notepad_;
  Queue queue_;
  std::optional<Cublas> cublas_;
  std::optional<Stager> stager_;
  int64_t bytes_in_use_ = 0;
};

}  // namespace breakeven::cuda
