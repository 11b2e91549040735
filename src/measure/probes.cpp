#include "measure/probes.hpp"

#include <breakeven/operations.hpp>
#include <cmath>

#include "core/shape.hpp"
#include "core/threads.hpp"
#include "cpu/cache.hpp"
#include "measure/random_data.hpp"
#include "measure/stopwatch.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"

namespace breakeven::measure {
namespace {

/// Times work on a device's back end. Arrays must be made first, since that needs the GPU too.
double step_seconds(Location device, const StoppingRule& rule, const auto& step) {
  const std::unique_ptr<Backend> backend = hardware().open(device, nullptr);
  const auto finished = [&] {
    step(*backend);
    backend->finish();
  };
  finished();  // loads libraries and kernels
               // What the hardware can do shows in its better runs.
  return time_repeatedly(rule, finished).low;
}

Array random_words(Location device, int64_t bytes) {
  return random_array({bytes / 4}, DType::int32, 1, Fill::whole_range, device);
}

double splitting_rate(Location device, const StoppingRule& rule) {
  constexpr int planes = 8;
  constexpr int64_t depth = 2048;
  const int64_t lines =
      lesser<int64_t>(probe_bytes(device) / planes / depth, device.is_gpu() ? 16384 : 1024) / 32 *
      32;
  const Array source = random_words(device, 4 * lines * depth);
  const Array out({planes, lines, depth}, DType::int8, device);
  const SplitJob job{ConstMatrix::dense(source.view().data, DType::int32, lines, depth),
                     {},
                     Encoding::residues(planes, range_of(DType::int32)),
                     {out.data<int8_t>(), lines, depth, depth, lines * depth}};
  // Joining a plane's element costs about twice what splitting does.
  return static_cast<double>(planes * lines * depth) / 1.5 /
         step_seconds(device, rule, [&](Backend& backend) { backend.split(job); });
}

double product_rate(Location device, Rate rate, const StoppingRule& rule) {
  DType dtype = DType::int64;
  if (rate == &Rates::int8) dtype = DType::int8;
  if (rate == &Rates::float32) dtype = DType::float32;
  if (rate == &Rates::float64) dtype = DType::float64;
  if (rate == &Rates::direct32) dtype = DType::int32;
  const DType result = dtype == DType::int8 ? DType::int32 : dtype;

  // The planner's estimate sizes the work, so that it takes about as long on any hardware.
  const double estimate = hardware().rates(device).*rate;
  const double largest =
      lesser(8192.0, std::sqrt(static_cast<double>(probe_bytes(device)) / size_of(result)));
  const auto n =
      static_cast<int64_t>(std::clamp(std::cbrt(estimate * 0.02), 128.0, largest)) / 128 * 128;
  const Array operand = random_array({n, n}, dtype, 1, Fill::whole_range, device);
  const Array product({n, n}, result, device);
  const ConstMatrix a = matrix_of(operand.view());
  const Matrix out = matrix_of(product.view());
  const std::array pairs{PlanePair{0, 0, n}};
  MultiplyJob job{{a, a, rate == &Rates::direct_wide ? 2 : size_of(dtype) / 8, {.out = out}}};
  if (is_float(dtype)) job.operands = MultiplyJob::Operands::floats;
  if (dtype == DType::int8) {
    job.operands = MultiplyJob::Operands::planes;
    job.pairs = pairs;
  }
  const ProductKernel& kernel = *hardware().rates(device).kernel_for(job);
  return static_cast<double>(n * n * n) /
         step_seconds(device, rule, [&](Backend& backend) { backend.multiply(kernel, job); });
}

}  // namespace

double memory_rate(Location device, const StoppingRule& rule, bool with_reading) {
  // Making memory is what takes time on the host, and there the three together outgrow the caches.
  const int64_t count = probe_bytes(device) / (device.is_gpu() ? 4 : 12) / 1024 * 1024;
  const Array all({3 * count}, DType::int32, device);
  const auto third = [&](int number) {
    return View{static_cast<int32_t*>(all.view().data) + number * count,
                DType::int32,
                {count},
                {1},
                device};
  };
  device.is_gpu() ? copy(random_words(Location::host(), 4 * count), third(0))
                  : fill_randomly(third(0), 1, Fill::whole_range);
  const Options wrapping{.device = device, .overflow = Overflow::wrap};
  add(third(0), third(0), third(1), wrapping);
  const int32_t one = 1;
  const ConstView ones{&one, DType::int32, all.shape(), {0}};
  double least = step_seconds(
      device, rule, [&](Backend& backend) { backend.add({third(0), third(1), third(2)}); });
  least = lesser(least, step_seconds(device, rule, [&](Backend& backend) {
                          backend.add({all, ones, all});
                        }) / 2);
  if (with_reading)
    least = lesser(least, time_repeatedly(rule, [&] { sum(all, {}, wrapping); }).low);
  return static_cast<double>(byte_count(all)) / least;
}

double measure_rate(Location device, Rate rate, const StoppingRule& rule) {
  if (rate == &Rates::memory) return memory_rate(device, rule, false);
  if (rate == &Rates::plane_elements) return splitting_rate(device, rule);
  return product_rate(device, rate, rule);
}

void measure_delays(Location device, Rates& rates, const StoppingRule& rule) {
  if (!device.is_gpu()) {
    rates.step =
        1e-6 + time_repeatedly(rule, [] { parallel_team(thread_count(), [](int) {}); }).median;
    return;
  }
  const Array a = random_words(device, 4096);
  const auto seconds_each = [&](int launches) {
    return step_seconds(device, rule,
                        [&](Backend& backend) {
                          for (int i = 0; i < launches; ++i) backend.add({a, a, a});
                        }) /
           launches;
  };
  rates.step = seconds_each(32);
  rates.wait = seconds_each(1);
}

double copy_seconds(const View& host, Location gpu, const StoppingRule& rule) {
  const Array far(host.shape, host.dtype, gpu);
  fill_randomly(host, 1, Fill::whole_range);
  return time_repeatedly(rule,
                         [&] {
                           copy(host, far);
                           copy(far, host);
                         })
             .median /
         2;
}

int64_t probe_bytes(Location device) {
  int64_t bytes =
      lesser(available_host_memory() / 16,
             device.is_gpu() ? 512 * mebibyte
                             : std::clamp(4 * cpu::cache_bytes(), 384 * mebibyte, gibibyte));
  if (device.is_gpu())
    bytes = lesser(bytes, hardware().open_gpu(device.gpu)->available_memory() / 8);
  return greater<int64_t>(16, bytes / mebibyte) * mebibyte;
}

void start_gpu(Location gpu, bool with_blas) {
  const Array a = random_array({64, 64}, DType::float32, 1, Fill::small);
  with_blas ? matmul(a, a, {.device = gpu}) : add(a, a, {.device = gpu});
}

}  // namespace breakeven::measure
