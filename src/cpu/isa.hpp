// Which instructions the CPU side uses. ONEDNN_MAX_CPU_ISA lowers them.
#pragma once

#include <breakeven/devices.hpp>

#include "core/portable.hpp"

/// The turns of the next loop do not depend on each other. Unlike `omp simd`, this lets GCC
/// vectorise a body that holds a struct or an array.
#ifdef __clang__
#define BE_INDEPENDENT
#else
#define BE_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace breakeven::cpu {

enum class VectorIsa : uint8_t { sse2, avx2, avx512 };
enum class MatrixIsa : uint8_t { none, vnni, amx };

struct Isa {
  VectorIsa vector = VectorIsa::sse2;
  MatrixIsa matrix = MatrixIsa::none;
};

/// The first call also limits Highway's choice to match.
const Isa& isa();

CpuInfo info();

namespace detail {
template <int VectorBytes>
void call(const auto& body) {
  if constexpr (requires { body(); }) {
    body();
  } else {
    body(std::integral_constant<int, VectorBytes>());
  }
}
template <class Body>
[[gnu::flatten, gnu::noinline]] void on_sse2(const Body& body) {
  call<16>(body);
}
template <class Body>
[[gnu::flatten, gnu::target("avx2,fma,bmi,bmi2")]] void on_avx2(const Body& body) {
  call<32>(body);
}
template <class Body>
[[gnu::flatten, gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma,bmi,bmi2")]] void on_avx512(
    const Body& body) {
  call<64>(body);
}
}  // namespace detail

/// Runs a plain loop that is compiled once for each instruction set. This is how the arithmetic
/// shared with the GPU, which cannot be written in Highway's types, is vectorised. The body may
/// take the bytes of a vector, as a constant.
template <class Body>
void vectorized(const Body& body) {
  switch (isa().vector) {
    case VectorIsa::avx512: return detail::on_avx512(body);
    case VectorIsa::avx2: return detail::on_avx2(body);
    default: return detail::on_sse2(body);
  }
}

/// Calls body(step) vectorised, with the step as a constant where it is one of the common ones.
template <int64_t... Common>
void with_step(int64_t step, const auto& body) {
  const auto run = [&](auto known) {
    vectorized([&] { body(known); });
    return true;
  };
  if (!((step == Common && run(std::integral_constant<int64_t, Common>())) || ...)) run(step);
}

}  // namespace breakeven::cpu
