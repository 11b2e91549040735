#include "measure/lab.hpp"

#include <fmt/format.h>

#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/units.hpp"
#include "measure/random_data.hpp"
#include "measure/verdicts.hpp"
#include "ops/hardware.hpp"

namespace breakeven::measure {
namespace {

constexpr StoppingRule ceiling_rule{.budget_seconds = 0.1};

Profile::Gpu read_predicted_gpu(const std::string& name) {
  std::optional<Profile> profile = shipped_profile(name);
  try {
    if (!profile) profile = parse_profile(read_file(name));
  } catch (const Error& error) {
    throw FileError(
        fmt::format("'{}' is neither h100 nor a profile from `breakeven calibrate --json`: {}",
                    name, error.what()));
  }
  if (profile->gpus.empty())
    throw FileError(fmt::format("{} was measured on a machine with no GPU", name));
  return profile->gpus[0];
}

}  // namespace

Report survey(const Setup& setup) {
  Report report{devices()};
  if (!setup.profile.empty()) {
    report.predicted_gpu = read_predicted_gpu(setup.profile).name;
    report.no_gpu_reason = "a profile stands in for one";
  } else if (setup.device == Location::host()) {
    report.no_gpu_reason = "only the CPU was asked for";
  } else if (const std::optional<int> index =
                 setup.device ? setup.device->gpu : hardware().gpus().first_usable()) {
    report.gpu = hardware().gpus().usable(*index).index;
  } else {
    report.no_gpu_reason = report.machine.no_gpu_reason;
  }
  return report;
}

Lab::Lab(const Setup& setup, double seconds, std::optional<double> seconds_with_gpu)
    : budget_(setup, seconds) {
  const Stopwatch clock;
  const bool was_started = hardware().is_started();
  report_ = survey(setup);
  if (!setup.profile.empty()) predicted_ = read_predicted_gpu(setup.profile);
  if (!report_.no_gpu_reason.empty()) return;
  try {
    start_gpu(Location::on_gpu(report_.gpu), false);
    if (!was_started) start_up_ = clock.seconds();
    instruments_ = hardware().open_instruments(report_.gpu);
    gpu_ = Location::on_gpu(report_.gpu);
    budget_.set_default(seconds_with_gpu.value_or(seconds));
  } catch (const MemoryError& error) {
    if (setup.device) throw;
    report_.no_gpu_reason = error.what();
  }
}

void Lab::require_gpu() const {
  if (!gpu_) throw DeviceError("no GPU: " + report_.no_gpu_reason);
}

double Lab::start_up(bool with_blas) {
  if (predicted_) return predicted_->measured.link.start_up;
  if (!with_blas || !gpu_) return start_up_;
  if (!blas_start_up_) blas_start_up_ = seconds_for([&] { start_gpu(*gpu_, true); });
  return start_up_ == 0 ? 0 : start_up_ + *blas_start_up_;
}

double Lab::ceiling(bool on_gpu, Rate rate) {
  if (on_gpu && predicted_) return predicted_->measured.rates.*rate;
  double& known = ceilings_[on_gpu ? 1 : 0].*rate;
  const double needed = rate == &Rates::memory && !on_gpu ? 1.2 : 0.4;
  if (known > 0 || budget_.left_at_most() < needed || (is_busy() && !on_gpu)) return known;
  const Location device = on_gpu ? gpu_.value() : Location::host();
  known = rate == &Rates::memory ? memory_rate(device, ceiling_rule, true)
                                 : measure_rate(device, rate, ceiling_rule);
  return known;
}

double Lab::estimated_ceiling(bool on_gpu, Rate rate) const {
  if (!on_gpu) return hardware().rates(Location::host()).*rate;
  return (predicted_ ? predicted_->measured.rates
                     : hardware().gpu_profile(gpu_.value().gpu).rates).*
         rate;
}

double Lab::link_ceiling() {
  if (predicted_) return predicted_->measured.link.pinned;
  if (link_ > 0 || budget_.left_at_most() < 0.3) return link_;
  try {
    const Array pinned = Array::pinned({probe_bytes(gpu_.value()) / 8}, DType::uint8);
    link_ = static_cast<double>(byte_count(pinned)) / copy_seconds(pinned, *gpu_, ceiling_rule);
  } catch (const MemoryError&) {
    return 0;
  }
  return link_;
}

int64_t Lab::room() const {
  release_host_scratch();
  // The host also holds a reference, and with a GPU a pinned copy; the GPU also holds scratch.
  int64_t bytes = available_host_memory() / (gpu_ ? 4 : 3);
  if (gpu_) {
    cuda::release_memory();
    bytes = lesser(bytes, hardware().open_gpu(gpu_->gpu)->available_memory() * 2 / 5);
  }
  return predicted_ ? lesser(bytes, predicted_->memory_bytes * 2 / 5) : bytes;
}

void Lab::expect_data(double bytes) {
  constexpr int64_t sample = 32 * mebibyte;
  if (bytes < 4 * sample) return;
  const double seconds =
      seconds_for([] { random_array({sample / 4}, DType::float32, 1, Fill::small); });
  // A GPU's side has pinned copies too.
  budget_.expect(
      seconds * bytes / sample * (gpu_ ? 4 : 2.5),
      fmt::format("making and checking {} of data", format_bytes(static_cast<int64_t>(bytes))));
}

void Lab::conclude(Section& section) {
  review(section, busy_sentence(load_.take(), gpu_ ? instruments_->lost_share() : 0),
         budget_.notice());
}

}  // namespace breakeven::measure
