#include "cpu/isa.hpp"

#include <hwy/targets.h>
#include <hwy/timer.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "core/host_memory.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"

namespace breakeven::cpu {
namespace {

/// The cap's names are oneDNN's. Each allows what it spells, and any other everything.
Isa detect() {
  const char* setting = std::getenv("ONEDNN_MAX_CPU_ISA");
  std::string cap = lowered(setting == nullptr ? "" : setting);
  if (!cap.starts_with("sse") && (!cap.starts_with("avx") || cap.starts_with("avx10")))
    cap = "avx512_amx";
  const auto allows = [&](const char* part) { return cap.find(part) != std::string::npos; };
  const bool allows_vnni = allows("vnni") || allows("bf16") || allows("fp16") || allows("amx");
  Isa found;
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0 && (allows("avx2") || allows("avx512")))
    found.vector = VectorIsa::avx2;
  if ((hwy::SupportedTargets() & HWY_AVX3) != 0 && allows("avx512"))
    found.vector = VectorIsa::avx512;
  const bool has_vnni = found.vector == VectorIsa::avx512
                            ? __builtin_cpu_supports("avx512vnni")
                            : found.vector == VectorIsa::avx2 && __builtin_cpu_supports("avxvnni");
  if (has_vnni && allows_vnni) found.matrix = MatrixIsa::vnni;
  // Linux keeps AMX's registers only for a process that has asked.
  constexpr int request_permission = 0x1023;
  constexpr int tile_data = 18;
  if (has_vnni && allows("amx") && __builtin_cpu_supports("amx-int8") &&
      syscall(SYS_arch_prctl, request_permission, tile_data) == 0)
    found.matrix = MatrixIsa::amx;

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
