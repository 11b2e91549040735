#include "measure/calibrate.hpp"

#include "core/shape.hpp"
#include "cpu/isa.hpp"
#include "measure/probes.hpp"
#include "measure/stopwatch.hpp"
#include "ops/hardware.hpp"

namespace breakeven::measure {
namespace {

constexpr StoppingRule rule{.budget_seconds = 0.2, .least_samples = 9};

Rates measure_side(Location device, int units) {
  Rates rates{.architecture = hardware().rates(device).architecture, .units = units};
  for (const Rate rate :
       {&Rates::memory, &Rates::int8, &Rates::float32, &Rates::float64, &Rates::direct32,
        &Rates::direct64, &Rates::direct_wide, &Rates::plane_elements}) {
    rates.*rate = measure_rate(device, rate, rule);
  }
  measure_delays(device, rates, rule);
  return rates;
}

Profile::Gpu measure_gpu(const GpuInfo& info, double driver_seconds) {
  const Location gpu = Location::on_gpu(info.index);
  const double start_up = driver_seconds + seconds_for([&] { start_gpu(gpu, true); });
  const auto speed = [&](const Array& host) {
    return static_cast<double>(byte_count(host)) / copy_seconds(host, gpu, rule);
  };
  const int64_t bytes = probe_bytes(gpu);
  const Link link{speed(Array::pinned({bytes / 8}, DType::uint8)), speed({{bytes}, DType::uint8}),
                  copy_seconds(Array({64}, DType::uint8), gpu, rule), start_up};
  return {info.name, info.memory_bytes, {measure_side(gpu, info.multiprocessors), link}};
}

}  // namespace

Profile calibrate() {
  const CpuInfo cpu = cpu::info();
  Profile profile{cpu.name, instructions_of(cpu), measure_side(Location::host(), cpu.threads)};
  const double driver_seconds = seconds_for([] { hardware().gpus(); });
  for (const GpuInfo& gpu : hardware().gpus().gpus) {
    if (gpu.problem.empty() && profile.find(gpu) == nullptr)
      profile.gpus.push_back(measure_gpu(gpu, driver_seconds));
  }
  return profile;
}

}  // namespace breakeven::measure
