#include "measure/calibrate.hpp"

#include <cmath>

#include "core/threads.hpp"
#include "cpu/backend.hpp"
#include "cpu/isa.hpp"
#include "cuda/gpu.hpp"
#include "measure/random_data.hpp"
#include "measure/stopwatch.hpp"
#include "ops/arrays.hpp"

namespace breakeven::measure {
namespace {

constexpr StoppingRule rule{.budget_seconds = 0.2, .least_samples = 9};

/// Times the steps of one back end, on random data in its own memory.
class Bench {
 public:
  /// Each array holds `bytes`, far more than any cache.
  Bench(Location device, int64_t bytes)
      : integers_(random_array({bytes / 4}, DType::int32, 1, Fill::whole_range, device)),
        singles_(random_array({bytes / 4}, DType::float32, 2, Fill::small, device)),
        doubles_(random_array({bytes / 8}, DType::float64, 3, Fill::small, device)),
        out_({bytes / 4}, DType::int32, device),
        backend_(device.is_gpu() ? std::unique_ptr<Backend>(cuda::open(device.gpu))
                                 : std::make_unique<cpu::CpuBackend>()) {}

  /// The estimates size the work, so that a step takes about as long on any hardware.
  Rates measure(const Rates& estimates) {
    Rates rates = estimates;
    measure_passes(rates);
    const auto native = [&](auto... parts) { backend_->multiply_native(parts..., false); };
    const auto direct = [&](int words) {
      return [&, words](auto a, auto b, auto out) {
        backend_->multiply_direct({a, b, words, {.out = out}});
      };
    };
    rates.int8 = product_rate(estimates.int8, integers_, DType::int8, DType::int32,
                              [&](auto... parts) { backend_->multiply_planes(parts...); });
    rates.float32 =
        product_rate(estimates.float32, singles_, DType::float32, DType::float32, native);
    rates.float64 =
        product_rate(estimates.float64, doubles_, DType::float64, DType::float64, native);
    rates.direct32 =
        product_rate(estimates.direct32, integers_, DType::int32, DType::int32, direct(0));
    rates.direct64 =
        product_rate(estimates.direct64, integers_, DType::int64, DType::int64, direct(1));
    rates.direct_wide =
        product_rate(estimates.direct_wide, integers_, DType::int64, DType::int64, direct(2));
    rates.plane_elements = splitting_rate();
    return rates;
  }

 private:
  double seconds(const auto& step) {
    const auto finished = [&] {
      step();
      backend_->finish();
    };
    finished();  // loads libraries and kernels
    return time_repeatedly(rule, finished).median;
  }

  void measure_passes(Rates& rates) {
    ConstView others = singles_;
    others.dtype = DType::int32;
    const auto adds = [&](int64_t count, int times) {
      return seconds([&] {
        for (int i = 0; i < times; ++i) {
          backend_->add({slice<const void>(integers_, 0, 0, count), slice(others, 0, 0, count),
                         slice<void>(out_, 0, 0, count)});
        }
      });
    };
    rates.memory = 3 * static_cast<double>(byte_count(out_)) / adds(out_.shape()[0], 1);
    if (rates.is_gpu) {
      // Kernels that depend on one another take about twice as long as their launches.
      rates.step = 1.5 * adds(1024, 32) / 32;
      rates.wait = adds(1024, 1);
    } else {
      rates.step = 1e-6 + seconds([] { parallel_team(thread_count(), [](int) {}); });
    }
  }

  double product_rate(double estimate, const Array& source, DType operands, DType result,
                      const auto& multiply) {
    constexpr double wanted_seconds = 0.015;
    const double largest = std::sqrt(static_cast<double>(byte_count(out_)) / size_of(result));
    const auto n = static_cast<int64_t>(std::clamp(std::cbrt(estimate * wanted_seconds), 128.0,
                                                   lesser(largest, 8192.0))) /
                   128 * 128;
    const auto a = ConstMatrix::dense(source.view().data, operands, n, n);
    const Matrix out = Matrix::dense(out_.view().data, result, n, n);
    return static_cast<double>(n * n * n) / seconds([&] { multiply(a, a, out); });
  }

  double splitting_rate() {
    constexpr int planes = 8;
    constexpr int64_t depth = 2048;
    const int64_t lines = lesser<int64_t>(byte_count(out_) / planes / depth,
                                          backend_->location().is_gpu() ? 16384 : 1024) /
                          32 * 32;
    const SplitJob job{
        ConstMatrix::dense(integers_.view().data, DType::int32, lines, depth),
        {},
        Encoding::residues(planes, range_of(DType::int32)),
        {static_cast<int8_t*>(out_.view().data), lines, depth, depth, lines * depth}};
    // Joining a plane's element costs about twice what splitting does.
    return static_cast<double>(planes * lines * depth) / seconds([&] { backend_->split(job); }) /
           1.5;
  }

  Array integers_;
  Array singles_;
  Array doubles_;
  Array out_;
  std::unique_ptr<Backend> backend_;
};

Link measure_link(Location gpu, int64_t bytes, double start_up) {
  const Array ordinary = random_array({bytes}, DType::uint8, 1, Fill::whole_range);
  const Array pinned = Array::pinned({bytes / 4}, DType::uint8);
  const Array far({bytes}, DType::uint8, gpu);
  const auto both_ways = [&](const View& near) {
    const View part = slice<void>(far, 0, 0, near.shape[0]);
    copy(near, part);
    return time_repeatedly(rule,
                           [&] {
                             copy(near, part);
                             copy(part, near);
                           })
               .median /
           2;
  };
  return {static_cast<double>(byte_count(pinned)) / both_ways(pinned),
          static_cast<double>(bytes) / both_ways(ordinary),
          both_ways(slice<void>(ordinary, 0, 0, 64)), start_up};
}

Profile::Gpu measure_gpu(const GpuInfo& info, double driver_seconds, int64_t host_bytes) {
  const Location gpu = Location::on_gpu(info.index);
  int64_t available = 0;
  const double start_up = seconds_for([&] {
    const auto backend = cuda::open(info.index);
    backend->load_libraries();
    available = backend->available_memory();
  });
  const int64_t bytes =
      std::clamp(available / 8, 16 * mebibyte, 2 * host_bytes) / mebibyte * mebibyte;
  const Rates rates = Bench(gpu, bytes).measure(estimate_rates(info));
  return {info.name,
          info.memory_bytes,
          {rates, measure_link(gpu, lesser(bytes, host_bytes), driver_seconds + start_up)}};
}

}  // namespace

Profile calibrate() {
  const CpuInfo cpu = cpu::info();
  const int64_t bytes =
      std::clamp(available_host_memory() / 16, 16 * mebibyte, 256 * mebibyte) / mebibyte * mebibyte;
  Profile profile{cpu.name, instructions_of(cpu),
                  Bench(Location::host(), bytes).measure(estimate_rates(cpu))};
  const double driver_seconds = seconds_for(cuda::inventory);
  for (const GpuInfo& gpu : cuda::inventory().gpus) {
    if (gpu.problem.empty() && profile.find(gpu) == nullptr)
      profile.gpus.push_back(measure_gpu(gpu, driver_seconds, bytes));
  }
  return profile;
}

}  // namespace breakeven::measure
