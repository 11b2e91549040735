#include "ops/hardware.hpp"

#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "core/host_memory.hpp"
#include "core/settings.hpp"
#include "core/threads.hpp"
#include "cpu/backend.hpp"
#include "cpu/isa.hpp"
#include "cuda/products.hpp"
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

Hardware* stand_in = nullptr;

}  // namespace

std::filesystem::path profile_path() { return cache_folder() / "profile.json"; }

Hardware& hardware() {
  static auto* const machine = new Hardware;  // threads may outlive main
  return stand_in != nullptr ? *stand_in : *machine;
}

void use_hardware(Hardware* other) { stand_in = other; }

std::unique_ptr<Backend> Hardware::open(Location device, void* stream) {
  if (device.is_gpu()) return cuda::open(device.gpu, stream);
  return std::make_unique<cpu::CpuBackend>();
}

std::unique_ptr<GpuBackend> Hardware::open_gpu(int index, void* stream) {
  return std::unique_ptr<GpuBackend>(
      static_cast<GpuBackend*>(open(Location::on_gpu(index), stream).release()));
}

Rates Hardware::rates(Location device) {
  if (device.is_gpu()) {
    const GpuInfo& gpu = gpus().usable(device.gpu);
    const Profile::Gpu* found = measured_gpu(gpu);
    Rates known = found == nullptr ? estimate_rates(gpu) : found->measured.rates;
    known.architecture = &cuda::architecture_of(gpu.capability_major, gpu.capability_minor);
    return known;
  }
  thread_local Rates cpu{.units = 0};
  if (cpu.units != thread_count())
    cpu = is_cpu_measured() ? stored().profile->cpu : estimate_rates(cpu::info());
  return cpu;
}

GpuProfile Hardware::gpu_profile(int index) {
  const GpuInfo& gpu = gpus().usable(index);
  const Profile::Gpu* found = measured_gpu(gpu);
  return {rates(Location::on_gpu(index)),
          found == nullptr ? estimate_link(gpu, rates(Location::host())) : found->measured.link};
}

GpuProfile Hardware::presumed_gpu_profile() {
  const auto& profile = stored().profile;
  return profile && !profile->gpus.empty() ? profile->gpus[0].measured
                                           : fast_gpu_profile(rates(Location::host()));
}

int64_t Hardware::scratch_limit(Location device) {
  // Within these, scratch stays cached between calls and leaves room for the user's arrays.
  if (!device.is_gpu()) return 480 * mebibyte;
  const int64_t whole = gpus().usable(device.gpu).memory_bytes;
  return lesser(whole / 8, gpu_memory_setting().value_or(whole) / 2);
}

std::string Hardware::source_of_rates(std::optional<int> gpu) {
  std::string problem = stored().problem;
  if (problem.empty() && !is_cpu_measured())
    problem = "the profile is for other threads or instructions";
  if (problem.empty() && gpu && measured_gpu(gpus().usable(*gpu)) == nullptr) {
    problem = "the profile is for another GPU";
  }
  if (problem.empty()) return "measured, in " + profile_path().string();
  return fmt::format("estimated from the hardware: {}; `breakeven calibrate` measures them",
                     problem);
}

Machine devices() {
  const cuda::Inventory& inventory = hardware().gpus();
  return {cpu::info(), inventory.gpus, inventory.no_gpu_reason};
}

void release_memory() {
  release_host_scratch();
  cuda::release_memory();
}

std::string version() { return BREAKEVEN_VERSION; }

}  // namespace breakeven
