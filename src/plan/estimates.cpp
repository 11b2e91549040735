#include "plan/estimates.hpp"

#include <cmath>
#include <regex>

#include "cpu/kernels.hpp"
#include "cuda/products.hpp"

namespace breakeven {
namespace {

/// Dense int8 multiply-adds per multiprocessor and cycle, from NVIDIA's data sheets.
double int8_per_cycle(int capability, const std::string& name) {
  // Turing's smallest chips have no tensor cores, and only their names tell.
  static const std::regex lacks_tensor_cores(R"(GTX 16|MX\d|CMP 30|\bT\d{3,4}\b)");
  switch (capability) {
    case 75: return std::regex_search(name, lacks_tensor_cores) ? 256 : 1024;
    case 80:
    case 87: return 2048;
    case 90: return 4096;
    case 100: return 8192;
    case 103: return 256;
    default: return 1024;
  }
}

}  // namespace

Rates estimate_rates(const CpuInfo& cpu) {
  // Figures for one core with AVX2, which wider or narrower vectors scale.
  double width = 0.35;
  if (cpu.vector_instructions == "AVX2") width = 1;
  if (cpu.vector_instructions == "AVX-512") width = 1.5;
  double int8 = 65e9 * width;
  if (cpu.matrix_instructions == "VNNI") int8 = 130e9 * width;
  if (cpu.matrix_instructions == "AMX") int8 = 250e9;

  const double cores = lesser(cpu.threads, cpu.cores);
  const double vectors = cores * width;
  // Intel's cores with AVX-512 take two or three steps for an integer product, and AMD's take one.
  double direct32 = 28e9;
  double direct64 = 8e9;
  if (width > 1) {
    direct32 = cpu.name.starts_with("AMD") ? 36e9 : 13e9;
    direct64 = cpu.name.starts_with("AMD") ? 18e9 : 4.5e9;
  }
  return {.architecture = &cpu::architecture(),
          .units = cpu.threads,
          .memory = 14e9 * std::pow(cores, 0.75),
          .int8 = cores * int8,
          .float32 = vectors * 40e9,
          .float64 = vectors * 20e9,
          .direct32 = vectors * direct32,
          .direct64 = vectors * direct64,
          .direct_wide = cores * 0.7e9,
          .plane_elements = vectors * 1.2e9,
          .step = cpu.threads == 1 ? 1e-6 : 4e-6};
}

Rates estimate_rates(const GpuInfo& gpu) {
  const int capability = gpu.capability_major * 10 + gpu.capability_minor;
  const double cycles = gpu.multiprocessors * gpu.clock_hertz;
  const double float32_peak = cycles * (capability <= 80 ? 64 : 128);
  // Cards with fast float64 also have it on their tensor cores, at twice the rate.
  const int ratio = greater(1, gpu.float32_to_float64_ratio);
  const double float64_peak = float32_peak / ratio * (ratio <= 2 && capability < 100 ? 2 : 1);
  return {.architecture = &cuda::architecture_of(gpu.capability_major, gpu.capability_minor),
          .units = gpu.multiprocessors,
          .memory = 0.85 * gpu.peak_bytes_per_second,
          .int8 = 0.65 * cycles * int8_per_cycle(capability, gpu.name),
          .float32 = 0.76 * float32_peak,
          .float64 = 0.8 * float64_peak,
          .direct32 = 44 * cycles,
          .direct64 = 12 * cycles,
          .direct_wide = 2.5 * cycles,
          .plane_elements = lesser(10 * cycles, float64_peak / 2),
          .step = 4e-6,
          .wait = 10e-6};
}

}  // namespace breakeven
