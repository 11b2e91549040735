#include "cpu/isa.hpp"

#include <dnnl.h>
#include <hwy/targets.h>
#include <hwy/timer.h>

#include <array>

#include "core/host_memory.hpp"
#include "core/threads.hpp"

namespace breakeven::cpu {
namespace {

Isa detect() {
  const unsigned effective = dnnl_get_effective_cpu_isa();
  const auto has = [&](unsigned wanted) { return (effective & wanted) == wanted; };
  Isa found;
  if (has(dnnl_cpu_isa_avx2)) found.vector = VectorIsa::avx2;
  if (has(dnnl_cpu_isa_avx512_core)) found.vector = VectorIsa::avx512;
  if (has(dnnl_cpu_isa_avx2_vnni) || has(dnnl_cpu_isa_avx512_core_vnni)) {
    found.matrix = MatrixIsa::vnni;
  }
  if (has(dnnl_cpu_isa_avx512_core_amx)) found.matrix = MatrixIsa::amx;

  // Highway numbers better targets with lower bits.
  if (found.vector == VectorIsa::avx2) hwy::DisableTargets(HWY_AVX2 - 1);
  if (found.vector == VectorIsa::sse2) hwy::DisableTargets(HWY_SSE2 - 1);
  return found;
}

}  // namespace

const Isa& isa() {
  static const Isa detected = detect();
  return detected;
}

CpuInfo info() {
  static const CpuInfo fixed = [] {
    constexpr std::array vector_names = {"SSE2", "AVX2", "AVX-512"};
    constexpr std::array matrix_names = {"none", "VNNI", "AMX"};
    std::array<char, 100> brand{};
    std::string name = hwy::platform::GetCpuString(brand.data()) ? brand.data() : "unknown CPU";
    name.erase(name.find_last_not_of(' ') + 1);
    return CpuInfo{.name = name,
                   .cores = usable_cores(),
                   .vector_instructions = vector_names[static_cast<int>(isa().vector)],
                   .matrix_instructions = matrix_names[static_cast<int>(isa().matrix)],
                   .memory_bytes = total_host_memory()};
  }();
  CpuInfo now = fixed;
  now.threads = thread_count();
  return now;
}

}  // namespace breakeven::cpu
