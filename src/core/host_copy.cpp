#include "core/host_copy.hpp"

#include <cstring>

#include <emmintrin.h>
#include "core/loop.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"

namespace breakeven {

void copy_run(const void* from, DType from_type, int64_t from_step, void* to, DType to_type,
              int64_t to_step, int64_t count) {
  const bool dense = from_step == 1 && to_step == 1;
  if (dense && from_type == to_type) {
    std::memcpy(to, from, count * size_of(to_type));
    return;
  }
  visit(from_type, [&](auto from_tag) {
    visit(to_type, [&](auto to_tag) {
      using From = BE_TYPE(from_tag);
      using To = BE_TYPE(to_tag);
      if constexpr (std::is_floating_point_v<From> && !std::is_floating_point_v<To>) {
        throw TypeError("floats are never cast to integers");
      } else {
        const auto* source = static_cast<const From*>(from);
        auto* target = static_cast<To*>(to);
        if (dense) {
          for (int64_t i = 0; i < count; ++i) target[i] = cast_element<To>(source[i]);
        } else {
          for (int64_t i = 0; i < count; ++i) {
            target[i * to_step] = cast_element<To>(source[i * from_step]);
          }
        }
      }
    });
  });
}

void copy_cold(const void* from, void* to, int64_t bytes, bool bypasses_cache) {
  const auto* source = static_cast<const char*>(from);
  auto* target = static_cast<char*>(to);
  int64_t at = lesser<int64_t>(bytes, -reinterpret_cast<uintptr_t>(to) % cache_line);
  std::memcpy(target, source, at);
  const auto copy_lines = [&](auto store) {
    for (; at + cache_line <= bytes; at += cache_line) {
      prefetch_ahead(source + at);
      if (!bypasses_cache) prefetch_ahead(target + at);
      for (int i = 0; i < 4; ++i) {
        store(reinterpret_cast<__m128i*>(target + at) + i,
              _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at) + i));
      }
    }
  };
  if (bypasses_cache) {
    copy_lines([](__m128i* place, __m128i value) { _mm_stream_si128(place, value); });
    _mm_sfence();
  } else {
    copy_lines([](__m128i* place, __m128i value) { *place = value; });
  }
  std::memcpy(target + at, source + at, bytes - at);
}

void host_copy(const ConstView& from, const View& to) {
  constexpr int64_t chunk = 64 * kibibyte;
  const Loop<2> loop(to.shape, {&to.strides, &from.strides});
  parallel_ranges(element_count(to.shape), chunk, [&](int64_t first, int64_t last) {
    loop.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
      copy_run(advance(from.data, from.dtype, offsets[1]), from.dtype, loop.step(1),
               advance(to.data, to.dtype, offsets[0]), to.dtype, loop.step(0), length);
    });
  });
}

}  // namespace breakeven
