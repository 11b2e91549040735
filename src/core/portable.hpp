// What lets one piece of arithmetic compile for the CPU and the GPU.
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define BE_PORTABLE __host__ __device__ __forceinline__
#else
#define BE_PORTABLE inline __attribute__((always_inline))
#endif

#ifdef __CUDA_ARCH__
#define BE_UNROLL _Pragma("unroll")
#else
#define BE_UNROLL
#endif

namespace breakeven {

using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
using Int128 = __int128;
using UInt128 = unsigned __int128;

constexpr int64_t cache_line = 64;
constexpr int64_t kibibyte = 1024;
constexpr int64_t mebibyte = 1024 * kibibyte;
constexpr int64_t gibibyte = 1024 * mebibyte;

BE_PORTABLE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
BE_PORTABLE constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

template <class T>
BE_PORTABLE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
BE_PORTABLE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
template <class T>
BE_PORTABLE constexpr T magnitude(T a) {
  return a < 0 ? -a : a;
}

/// std::bit_cast, which device code cannot call.
template <class To, class From>
BE_PORTABLE To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

}  // namespace breakeven
