#include "core/host_memory.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <breakeven/errors.hpp>
#include <cstdlib>
#include <list>
#include <mutex>
#include <optional>

#include <algorithm>
#include "core/cgroup.hpp"
#include "core/threads.hpp"
#include "core/units.hpp"

namespace breakeven {
namespace {

constexpr int64_t huge_page = 2 * mebibyte;
constexpr int64_t smallest_cached = 64 * kibibyte;

int64_t first_available() {
  static const int64_t bytes = available_host_memory();
  return bytes;
}

/// Asking takes as long as touching a few megabytes.
bool is_worth_checking(int64_t bytes) {
  return bytes >= 4 * mebibyte && bytes >= lesser(256 * mebibyte, first_available() / 16);
}

int64_t cache_capacity() {
  return lesser(first_available() / 4,
                std::clamp(first_available() / 32, 512 * mebibyte, 2 * gibibyte));
}

class ScratchCache {
 public:
  struct Block {
    Buffer memory;
    int64_t bytes = 0;
  };

  Block take(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    for (auto block = blocks_.begin(); block != blocks_.end(); ++block) {
      if (block->bytes < bytes || block->bytes > bytes + bytes / 4) continue;
      Block found = std::move(*block);
      held_ -= found.bytes;
      blocks_.erase(block);
      return found;
    }
    return {};
  }

  void give(Block block) {
    const std::scoped_lock lock(mutex_);
    held_ += block.bytes;
    blocks_.push_front(std::move(block));
    for (; held_ > cache_capacity(); blocks_.pop_back()) held_ -= blocks_.back().bytes;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    blocks_.clear();
    held_ = 0;
  }

 private:
  std::mutex mutex_;
  std::list<Block> blocks_;  // the most recently used first
  int64_t held_ = 0;
};

ScratchCache& scratch_cache() {
  static auto* cache = new ScratchCache;  // never destroyed: threads may outlive main
  return *cache;
}

[[noreturn]] void refuse(int64_t bytes) {
  throw MemoryError(fmt::format("out of host memory: {} needed, {} available", format_bytes(bytes),
                                format_bytes(available_host_memory())));
}

}  // namespace

void check_host_memory(int64_t bytes) {
  // Linux grants more than it has, and kills the process that touches it.
  if (!is_worth_checking(bytes) || bytes <= available_host_memory()) return;
  release_host_scratch();
  if (bytes > available_host_memory()) refuse(bytes);
}

Buffer allocate_host(int64_t bytes) {
  check_host_memory(bytes);
  const int64_t alignment = bytes >= huge_page ? huge_page : cache_line;
  const int64_t padded = round_up(greater<int64_t>(bytes, 1), alignment);
  void* memory = std::aligned_alloc(alignment, padded);
  if (memory == nullptr) refuse(bytes);
  if (alignment == huge_page) madvise(memory, padded, MADV_HUGEPAGE);
  return {memory, std::free};
}

Buffer allocate_host_scratch(int64_t bytes) {
  // In a forked child the cache's lock may be held by a thread that no longer exists.
  if (bytes < smallest_cached || is_forked_child() || bytes > cache_capacity()) {
    return allocate_host(bytes);
  }
  ScratchCache::Block block = scratch_cache().take(bytes);
  if (!block.memory) block = {allocate_host(bytes), bytes};
  void* memory = block.memory.get();
  return {memory, [block](void*) mutable {
            if (!is_forked_child()) scratch_cache().give(std::move(block));
          }};
}

void release_host_scratch() {
  if (!is_forked_child()) scratch_cache().clear();
}

int64_t total_host_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

int64_t available_host_memory() {
  const auto free_kibibytes = read_number("/proc/meminfo", "MemAvailable:");
  int64_t available = free_kibibytes ? *free_kibibytes * kibibyte : total_host_memory();
  // Some batch systems limit the address space instead.
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur < uint64_t{1} << 62) {
    const int64_t mapped = read_number("/proc/self/status", "VmSize:").value_or(0) * kibibyte;
    available = std::clamp<int64_t>(static_cast<int64_t>(space.rlim_cur) - mapped, 0, available);
  }
  return lesser(available, Cgroups::own().available_memory().value_or(available));
}

}  // namespace breakeven
