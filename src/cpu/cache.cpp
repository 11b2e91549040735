#include "cpu/cache.hpp"

#include <immintrin.h>
#include <unistd.h>

#include "core/threads.hpp"

namespace breakeven::cpu {
namespace {

[[gnu::target("clflushopt")]] void evict_line_unordered(char* line) { _mm_clflushopt(line); }

}  // namespace

int64_t cache_bytes() {
  static const int64_t bytes = greater<int64_t>(sysconf(_SC_LEVEL3_CACHE_SIZE), 32 * mebibyte);
  return bytes;
}

void evict(void* data, int64_t bytes, bool on_this_thread) {
  // The ordered instruction, which every CPU has, is many times slower.
  const bool has_unordered = __builtin_cpu_supports("clflushopt");
  parallel_ranges(ceil_div(bytes, cache_line), on_this_thread ? bytes : 4096,
                  [&](int64_t first, int64_t last) {
                    for (int64_t i = first; i < last; ++i) {
                      char* line = static_cast<char*>(data) + i * cache_line;
                      has_unordered ? evict_line_unordered(line) : _mm_clflush(line);
                    }
                    _mm_mfence();
                  });
}

}  // namespace breakeven::cpu
