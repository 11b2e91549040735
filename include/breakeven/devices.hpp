#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace breakeven {

struct CpuInfo {
  std::string name;
  int cores = 0;    ///< usable by this process, given its affinity and its container's quota
  int threads = 0;  ///< that breakeven runs: the cores, unless OMP_NUM_THREADS says otherwise
  std::string vector_instructions;  ///< "SSE2", "AVX2" or "AVX-512"
  std::string matrix_instructions;  ///< "none", "VNNI" or "AMX"
  std::int64_t memory_bytes = 0;
};

struct GpuInfo {
  int index = 0;
  std::string name;
  int capability_major = 0;
  int capability_minor = 0;
  int multiprocessors = 0;
  std::optional<int> cuda_cores;  ///< empty for an architecture that breakeven does not know
  std::int64_t memory_bytes = 0;
  double peak_bytes_per_second = 0;
  double clock_hertz = 0;
  int float32_to_float64_ratio = 0;
  int max_threads_per_block = 0;
  std::array<int, 3> max_block{};
  std::array<int, 3> max_grid{};
  std::int64_t max_shared_bytes_per_block = 0;
  std::string problem;  ///< why breakeven cannot use it, with the remedy; empty if it can
};

struct Machine {
  CpuInfo cpu;
  std::vector<GpuInfo> gpus;
  std::string no_gpu_reason;  ///< empty when some GPU is usable
};

/// Describes this machine. It loads the NVIDIA driver where there is one.
Machine devices();

/// Gives back the memory that is kept between calls, on the host and on every GPU.
void release_memory();

std::string version();

}  // namespace breakeven
