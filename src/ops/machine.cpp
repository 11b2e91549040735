#include "ops/machine.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "core/host_memory.hpp"
#include "core/settings.hpp"
#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cuda/gpu.hpp"
#include "plan/profile.hpp"

namespace breakeven {
namespace {

struct StoredProfile {
  std::optional<Profile> profile;
  std::string problem = "there is no profile";
};

StoredProfile read_profile() {
  const std::filesystem::path path = profile_path();
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return {};
  try {
    Profile profile = parse_profile((std::ostringstream() << std::ifstream(path).rdbuf()).str());
    if (profile.cpu_name == cpu::info().name) return {std::move(profile), ""};
    return {std::nullopt, fmt::format("{} is from other hardware", path.string())};
  } catch (const ValueError& damage) {
    return {std::nullopt, fmt::format("{} is ignored, because {}", path.string(), damage.what())};
  }
}

const StoredProfile& stored() {
  static const StoredProfile read = read_profile();
  return read;
}

bool is_cpu_measured() { return stored().profile && stored().profile->describes(cpu::info()); }

const Profile::Gpu* measured_gpu(const GpuInfo& gpu) {
  return stored().profile ? stored().profile->find(gpu) : nullptr;
}

}  // namespace

std::filesystem::path profile_path() { return cache_folder() / "profile.json"; }

Rates cpu_rates() {
  thread_local Rates rates{.units = 0};
  if (rates.units != thread_count()) {
    rates = is_cpu_measured() ? stored().profile->cpu : estimate_rates(cpu::info());
  }
  return rates;
}

GpuProfile gpu_profile(int index) {
  const GpuInfo& gpu = cuda::usable_gpu(index);
  const Profile::Gpu* found = measured_gpu(gpu);
  if (found == nullptr) return {estimate_rates(gpu), estimate_link(gpu, cpu_rates())};
  GpuProfile profile = found->measured;
  profile.rates.fuses_planes = fuses_planes(gpu);
  return profile;
}

GpuProfile presumed_gpu_profile() {
  const auto& profile = stored().profile;
  return profile && !profile->gpus.empty() ? profile->gpus[0].measured
                                           : fast_gpu_profile(cpu_rates());
}

std::string source_of_rates(std::optional<int> gpu) {
  std::string problem = stored().problem;
  if (problem.empty() && !is_cpu_measured())
    problem = "the profile is for other threads or instructions";
  if (problem.empty() && gpu && measured_gpu(cuda::usable_gpu(*gpu)) == nullptr) {
    problem = "the profile is for another GPU";
  }
  if (problem.empty()) return "measured, in " + profile_path().string();
  return fmt::format("estimated from the hardware: {}; `breakeven calibrate` measures them",
                     problem);
}

Machine devices() {
  const cuda::Inventory& inventory = cuda::inventory();
  return {cpu::info(), inventory.gpus, inventory.no_gpu_reason};
}

void release_memory() {
  release_host_scratch();
  cuda::release_memory();
}

std::string version() { return BREAKEVEN_VERSION; }

}  // namespace breakeven
