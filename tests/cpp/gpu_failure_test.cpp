// What happens when a GPU fails, or runs out of memory, at each point of a job.
#include "support.hpp"

namespace breakeven {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// Its CPU seems so slow that every job goes to a GPU.
struct EagerSimulation : Simulation {
  Rates rates(Location device) override {
    Rates known = Simulation::rates(device);
    if (!device.is_gpu()) known.step = 100;
    return known;
  }
};

class FailingGpu : public testing::Test {
 protected:
  static constexpr int64_t n = 600;
  static constexpr Location gpu = Location::on_gpu();

  void SetUp() override { setenv("BREAKEVEN_GPU_MEMORY", "2M", 1); }
  void TearDown() override {
    unsetenv("BREAKEVEN_GPU_MEMORY");
    EXPECT_EQ(machine.gpu().allocated_bytes(), 0);
  }

  /// Lets the GPU fail at ever later points, until the job is no longer disturbed.
  void at_each_point(int64_t simulated::Gpu::* left, const std::function<void()>& job) {
    int points = 0;
    for (int64_t calls = 0; !HasFailure(); calls += 1 + calls / 8, ++points) {
      SCOPED_TRACE(calls);
      machine.gpu().*left = calls;
      job();
      if (std::exchange(machine.gpu().*left, -1) > 0) break;
    }
    EXPECT_GT(points, 1);
  }

  EagerSimulation machine;
  std::vector<int> twos = std::vector(n * n, 2);
  View a = view(twos.data(), {n, n});
  Explanation ran;
  Options options{.explanation = &ran, .warn = [](const std::string&) {}};
};

TEST_F(FailingGpu, LeavesTheJobToTheCpuWhichIsThenNamed) {
  for (const auto left : {&simulated::Gpu::calls_left, &simulated::Gpu::allocations_left}) {
    at_each_point(left, [&] {
      EXPECT_THAT(values_of<int>(add(a, a, options)), Each(4));
      EXPECT_EQ(ran.kernels == std::vector<std::string>{"simulated"}, ran.device.is_gpu());
      EXPECT_THAT(ran.device_reason, HasSubstr(ran.device.is_gpu() ? "faster" : "simulated GPU"));
    });
    EXPECT_EQ(ran.device, gpu);
    at_each_point(left, [&] {
      EXPECT_THAT(values_of<int64_t>(sum(a, {}, options)), ElementsAre(2 * n * n));
    });
  }
}

TEST_F(FailingGpu, LeavesAProductToTheCpuWithItsOwnKernels) {
  setenv("BREAKEVEN_GPU_MEMORY", "64M", 1);
  const std::vector<std::string> on_cpu = [&] {
    matmul(a, a, {.device = Location::host(), .explanation = &ran});
    return ran.kernels;
  }();
  at_each_point(&simulated::Gpu::calls_left, [&] {
    EXPECT_THAT(values_of<int>(matmul(a, a, options)), Each(4 * n));
    EXPECT_EQ(ran.kernels == on_cpu, !ran.device.is_gpu());
  });
}

TEST_F(FailingGpu, IsAnErrorWhereItWasAskedFor) {
  machine.gpu().calls_left = 3;
  EXPECT_THAT([&] { matmul(a, a, {.device = gpu}); }, fails_with<DeviceError>("has failed"));
}

TEST_F(FailingGpu, NeverAddsTwiceInPlace) {
  at_each_point(&simulated::Gpu::calls_left, [&] {
    std::ranges::fill(twos, 2);
    try {
      increment(a, 1, options);
      EXPECT_THAT(twos, Each(3));
    } catch (const DeviceError&) {
      EXPECT_THAT(twos, Each(testing::AnyOf(2, 3)));
    }
  });
}

TEST_F(FailingGpu, RunsOutOfMemoryBeforeItWrites) {
  at_each_point(&simulated::Gpu::allocations_left, [&] {
    std::ranges::fill(twos, 2);
    increment(a, 1, options);
    EXPECT_THAT(twos, Each(3));
  });
}

TEST_F(FailingGpu, TakesAnotherSchemeWhenScratchIsRefusedAndSaysSo) {
  const Array resident({n, n}, DType::int32, gpu);
  copy(a, resident);
  unsetenv("BREAKEVEN_GPU_MEMORY");
  matmul(resident, resident, options);
  EXPECT_THAT(ran.kernels, ElementsAre("int8 cuBLAS"));
  machine.gpu().allocations_left = 0;
  EXPECT_THAT(values_of<int>(matmul(resident, resident, options)), Each(4 * n));
  EXPECT_EQ(ran.scheme, "direct");
  EXPECT_THAT(ran.kernels, ElementsAre(testing::EndsWith("tiles")));
}

TEST(SimulatedGpus, TakeEachOthersArraysByWayOfTheHost) {
  const Simulation machine;
  const std::vector<int> values = {1, 2, 3, 4};
  const Array first({2, 2}, DType::int32, Location::on_gpu(0));
  const Array second({2, 2}, DType::int32, Location::on_gpu(1));
  copy(view(values.data(), {2, 2}), first);
  copy(first, second);
  const Array product = matmul(second, second, {.device = Location::on_gpu(0)});
  EXPECT_EQ(product.view().location, Location::on_gpu(1));
  EXPECT_THAT(values_of<int>(product), ElementsAre(7, 10, 15, 22));
  EXPECT_THAT([&] { add(first, second); }, fails_with<ValueError>("gpu:0 and gpu:1"));
}

TEST(SimulatedGpus, ShowAMissingWaitAndForeignMemory) {
  Simulation machine;
  const auto gpu = machine.open_gpu(0);
  int wrong = 0;
  for (int value = 0; value < 20; ++value) {
    const Buffer memory = gpu->allocate(8);
    gpu->wait();
    const View from{memory.get(), DType::int32, {1}, {1}, gpu->location()};
    const View to{static_cast<int*>(memory.get()) + 1, DType::int32, {1}, {1}, gpu->location()};
    int found = -1;
    gpu->transfer({{{view(&value, {1}), from}}});
    gpu->copy(from, to);
    gpu->transfer({{{to, view(&found, {1})}}});
    wrong += found == value ? 0 : 1;
    EXPECT_THROW(gpu->copy(view(&value, {1}), to), std::logic_error);
  }
  EXPECT_GT(wrong, 0);
}

}  // namespace
}  // namespace breakeven
