#include <random>

#include "cuda/requirements.hpp"
#include "plan/device_choice.hpp"
#include "plan/product_cost.hpp"
#include "plan/strassen_plan.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

using testing::HasSubstr;

Rates cpu_with(const char* vector, const char* matrix) {
  return estimate_rates(CpuInfo{"", 16, 16, vector, matrix});
}

Rates h100() { return fast_gpu_profile(cpu_with("AVX2", "none")).rates; }

ProductTask task_for(const Extents& size, DType dtype, const Rates& rates, bool wraps = false) {
  ProductTask task{
      .size = size, .a = dtype, .b = dtype, .out = dtype, .wraps = wraps, .rates = rates};
  task.scratch_limit = 4 * task.data_bytes();
  return task;
}

std::pair<Scheme, int> choice(DType dtype, const Range& range, bool wraps) {
  const ProductPlan plan =
      plan_integers(task_for({8192, 8192, 8192}, dtype, h100(), wraps), range, range);
  return {plan.scheme, plan.int8_products};
}

TEST(Planner, TakesTheFewestProductsForTheValues) {
  EXPECT_EQ(choice(DType::int32, {0, 99}, false), std::pair(Scheme::digits, 1));
  EXPECT_EQ(choice(DType::int64, {0, 65535}, false), std::pair(Scheme::digits, 4));
  EXPECT_EQ(choice(DType::int32, range_of(DType::int32), true), std::pair(Scheme::digits, 10));
  EXPECT_EQ(choice(DType::int32, range_of(DType::int32), false), std::pair(Scheme::residues, 10));
  EXPECT_EQ(choice(DType::int64, range_of(DType::int64), true), std::pair(Scheme::residues, 18));
}

TEST(Planner, MultipliesSmallAndThinShapesDirectly) {
  for (const Extents size :
       {Extents{8, 8, 8}, {8192, 8192, 1}, {1, 1 << 20, 1}, {9999, 2, 9999}, {8191, 24, 8191}}) {
    EXPECT_EQ(plan_integers(task_for(size, DType::int64, h100()), {0, 999}, {0, 999}).scheme,
              Scheme::direct);
  }
  const Range whole = range_of(DType::int64);
  const ProductTask shallow = task_for({4093, 48, 4093}, DType::int64, h100(), true);
  EXPECT_EQ(plan_integers(shallow, whole, whole).scheme, Scheme::direct);
}

TEST(Planner, LeavesThinProductsOfBytesWholeOnACpu) {
  const Range whole = range_of(DType::int8);
  for (const Rates& rates : {cpu_with("AVX2", "none"), cpu_with("AVX-512", "VNNI")}) {
    for (const int64_t rows : {1, 2, 3, 8}) {
      const ProductTask task = task_for({rows, 700, 3000}, DType::int8, rates, true);
      EXPECT_EQ(plan_integers(task, whole, whole).scheme, Scheme::direct) << rows;
    }
  }
}

TEST(Planner, TakesSplitKForDeepProductsOfFewLines) {
  const auto plan = [](const Extents& size, std::optional<Scheme> scheme) {
    return plan_integers(task_for(size, DType::int64, h100()), {0, 99}, {0, 99}, scheme);
  };
  EXPECT_EQ(plan({100, 100000, 100}, std::nullopt).scheme, Scheme::digits);
  EXPECT_EQ(plan({100, 100000, 100}, Scheme::residues).form, PlaneForm::sums);
  EXPECT_EQ(plan({4000, 100000, 4000}, Scheme::residues).form, PlaneForm::residues);
}

TEST(Planner, TakesStrassensStepOnlyForLargeProductsThatWrap) {
  const auto steps = [](int64_t n, const Rates& rates, const Range& range, bool wraps = true) {
    ProductTask task = task_for({n, n, n}, DType::int32, rates, wraps);
    task.out_suits_planes = true;
    return plan_strassen(task, plan_integers(task, range, range)).steps;
  };
  const Range whole = range_of(DType::int32);
  EXPECT_EQ(steps(8192, h100(), whole), 0);
  EXPECT_EQ(steps(16384, h100(), whole), 1);
  EXPECT_EQ(steps(16384, h100(), whole, false), 0);
  EXPECT_EQ(steps(16384, h100(), {0, 99}), 0);
  EXPECT_EQ(steps(1024, cpu_with("AVX2", "none"), whole), 0);
  EXPECT_GE(steps(4097, cpu_with("AVX2", "none"), whole), 1);
}

TEST(Planner, GuardsFloatsOnlyWhereTheEngineWins) {
  const auto is_guarded = [](int64_t n, const Rates& rates, DType dtype = DType::float32) {
    const ProductTask task = task_for({n, n, n}, dtype, rates);
    return is_worth_guarding(task, plan_native(task));
  };
  EXPECT_TRUE(is_guarded(4096, h100()));
  EXPECT_FALSE(is_guarded(512, h100()));
  for (const int64_t n : {4096, 4500, 5000, 5500, 6000})
    EXPECT_TRUE(is_guarded(n, h100(), DType::float64)) << n;
  for (const int64_t n : {2048, 3000}) EXPECT_FALSE(is_guarded(n, h100(), DType::float64)) << n;
  EXPECT_FALSE(is_guarded(4096, cpu_with("AVX-512", "VNNI")));
}

TEST(Planner, KeepsEveryTileWithinTheMemoryAndTheLibrariesLimits) {
  std::mt19937_64 random(6);
  const auto extent = [&] { return static_cast<int64_t>(1 + random() % (1 << (random() % 21))); };
  for (int trial = 0; trial < 3000; ++trial) {
    ProductTask task = task_for({extent(), extent(), extent()}, DType::int64,
                                trial % 2 == 0 ? h100() : cpu_with("AVX-512", "AMX"));
    task.scratch_limit >>= random() % 12;
    const Range range{0, Int128{1} << (random() % 63)};
    ASSERT_TRUE(plan_integers(task, range, range).is_possible());
    for (const Scheme scheme : integer_schemes) {
      const ProductPlan plan = plan_integers(task, range, range, scheme);
      ASSERT_LE(plan.scratch.total(), task.scratch_limit);
      if (plan.int8_products == 0) continue;
      const int together = scheme == Scheme::digits ? plan.a_planes : 1;
      ASSERT_LT(round_up(plan.tile.k, 128) * together, 1 << 17);
      ASSERT_LE(greater(plan.tile.m, plan.tile.n), 16384);
    }
  }
}

TEST(Requirements, NameWhatIsTooOldAndTheRemedy) {
  EXPECT_THAT(cuda::driver_problem(0), HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(cuda::driver_problem(12040),
              testing::AllOf(HasSubstr("12.4"), HasSubstr("driver 580")));
  EXPECT_EQ(cuda::driver_problem(13000), "");
  EXPECT_THAT(cuda::card_problem("GTX 1080", 6, 1),
              HasSubstr("GTX 1080 has compute capability 6.1"));
  EXPECT_EQ(cuda::card_problem("T4", 7, 5), "");
}

TEST(Requirements, AnUnknownArchitectureHasNoCoreCountButStillRates) {
  EXPECT_EQ(cuda::cuda_cores_per_multiprocessor(9, 0), 128);
  EXPECT_EQ(cuda::cuda_cores_per_multiprocessor(17, 2), std::nullopt);
  const Rates rates = estimate_rates(GpuInfo{.capability_major = 17,
                                             .multiprocessors = 200,
                                             .peak_bytes_per_second = 1e12,
                                             .clock_hertz = 2e9});
  EXPECT_TRUE(
      plan_integers(task_for({999, 999, 999}, DType::int32, rates), {0, 9}, {0, 9}).is_possible());
}

}  // namespace
}  // namespace breakeven
