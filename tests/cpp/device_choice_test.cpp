#include "plan/product_cost.hpp"
#include "plan/profile.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

struct Sides {
  Rates cpu;
  GpuProfile gpu;

  /// For float data in host memory, once CUDA has started.
  bool gpu_wins_product(int64_t n, DType dtype) const {
    const auto seconds = [&](const Rates& rates) {
      return predict_product(task(n, dtype, rates), {}, {});
    };
    return trip_seconds(gpu.link, {.staged = 3 * n * n * size_of(dtype), .copies = 3},
                        seconds(gpu.rates)) < seconds(cpu);
  }

  bool gpu_wins_sum(int64_t bytes) const {
    const auto amount = static_cast<double>(bytes);
    return trip_seconds(gpu.link, {.pinned_up = bytes, .copies = 2}, gpu.rates.pass(amount)) <
           cpu.pass(amount);
  }

  static ProductTask task(int64_t n, DType dtype, const Rates& rates) {
    return {.size = {n, n, n},
            .a = dtype,
            .b = dtype,
            .out = dtype,
            .scratch_limit = gibibyte,
            .rates = rates};
  }
};

Sides recorded_h100() {
  const Profile profile = shipped_profile("h100").value();
  return {profile.cpu, profile.gpus.at(0).measured};
}

/// An RTX 4060 with 8 GB, from its data sheet, beside six cores.
Sides gaming_pc() {
  const GpuInfo card{.capability_major = 8,
                     .capability_minor = 9,
                     .multiprocessors = 24,
                     .memory_bytes = 8 * gibibyte,
                     .peak_bytes_per_second = 272e9,
                     .clock_hertz = 2.46e9,
                     .float32_to_float64_ratio = 64};
  const Rates cpu = estimate_rates(CpuInfo{"", 6, 6, "AVX2", "none"});
  return {cpu, {estimate_rates(card), estimate_link(card, cpu)}};
}

TEST(DeviceChoice, OnARecordedServer) {
  Sides sides = recorded_h100();
  EXPECT_FALSE(sides.gpu_wins_product(128, DType::float32));
  EXPECT_TRUE(sides.gpu_wins_product(1000, DType::float32));
  EXPECT_TRUE(sides.gpu_wins_product(4096, DType::float64));
  EXPECT_FALSE(sides.gpu_wins_sum(gibibyte));
  sides.cpu = estimate_rates(CpuInfo{"", 2, 2, "AVX2", "none"});
  EXPECT_TRUE(sides.gpu_wins_sum(gibibyte));
  EXPECT_FALSE(sides.gpu_wins_sum(64 * kibibyte));
}

TEST(DeviceChoice, OnAGamingCard) {
  const Sides sides = gaming_pc();
  EXPECT_TRUE(sides.gpu_wins_product(2048, DType::float32));
  EXPECT_FALSE(sides.gpu_wins_product(256, DType::float64));
  EXPECT_FALSE(sides.gpu_wins_sum(gibibyte));
  // Its own float64 is no faster than the CPU's, but its int8 is.
  const ProductTask task = Sides::task(4096, DType::float64, sides.gpu.rates);
  EXPECT_TRUE(is_worth_guarding(task, plan_native(task)));
  EXPECT_TRUE(sides.gpu_wins_product(4096, DType::float64));
}

TEST(DeviceChoice, LaunchesOnAGamingCardStayUnderTheWatchdog) {
  const ProductTask task = Sides::task(16384, DType::float64, gaming_pc().gpu.rates);
  for (const ProductPlan& plan : {plan_native(task), plan_float_residues(task, 15)}) {
    EXPECT_LE(plan.seconds / tile_counts(task.size, plan.tile).multiply_adds(), max_tile_seconds);
    EXPECT_LE(plan.scratch.total(), gibibyte);
  }
}

TEST(DeviceChoice, CudaStartsOnceTheLossesWouldHavePaidForIt) {
  StartUpAccount account;
  EXPECT_TRUE(account.would_repay(0.5, 0.4));
  for (int i = 0; i < 100'000; ++i) account.forgo(1e-4);
  EXPECT_FALSE(account.would_repay(0.1, 0.4));
  for (int i = 0; i < 4; ++i) account.forgo(0.1);
  EXPECT_TRUE(account.would_repay(0.1, 0.4));
  EXPECT_FALSE(account.would_repay(1e-4, 0.4));
}

TEST(Profile, VersionOneReadsBackWhole) {
  const Profile profile = shipped_profile("h100").value();
  EXPECT_EQ(profile.cpu.units, 16);
  EXPECT_NEAR(profile.gpus.at(0).measured.link.pinned, 54e9, 2e9);
  EXPECT_EQ(to_json(parse_profile(to_json(profile))), to_json(profile));
  EXPECT_FALSE(shipped_profile("h10"));
}

}  // namespace
}  // namespace breakeven
