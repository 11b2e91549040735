// Replays, over a device in host memory whose kernels are C++ functions.
#include <numeric>
#include <random>

#include "core/files.hpp"
#include "support.hpp"
#include "tune/replay/recorded_kernel.hpp"

namespace breakeven::tuning {
namespace {

using testing::HasSubstr;

struct Thread {
  int64_t number;  ///< in the grid, along x
  int64_t in_block;
  int64_t block;
  int64_t block_size;
  int64_t threads;
};
using HostKernel = std::function<void(const Thread&, float* x, float* y, int* index)>;

void launch(const HostKernel& kernel, const cuda::Geometry& geometry, void** arguments) {
  const int64_t size = geometry.block[0];
  const int64_t threads = size * geometry.grid[0];
  for (int64_t i = 0; i < threads; ++i) {
    kernel({i, i % size, i / size, size, threads}, *static_cast<float**>(arguments[0]),
           *static_cast<float**>(arguments[1]), *static_cast<int**>(arguments[2]));
  }
}

class HostDevice final : public cuda::ReplayDevice {
 public:
  HostKernel kernel;

  Buffer map(const cuda::Addresses& pages) override {
    void* first = reinterpret_cast<void*>(pages.first);  // NOLINT(performance-no-int-to-ptr)
    return {std::memset(first, 0, pages.second - pages.first), [](void*) {}};
  }
  Buffer allocate(int64_t bytes) override { return allocate_host(bytes); }
  void copy(const void* from, void* to, int64_t bytes) override { std::memcpy(to, from, bytes); }
  void load(const std::string& /*path*/, const std::string& /*entry*/) override {}
  void* variable(const std::string& /*name*/) override { return nullptr; }
  cuda::KernelFacts facts(const cuda::Geometry& /*geometry*/) override { return {}; }
  void spoil_shared_memory() override {}

  /// Blocks of 128 are the fastest, and a single one is slow.
  cuda::KernelTime run(const cuda::Geometry& geometry, void** arguments,
                       bool /*is_cold*/) override {
    launch(kernel, geometry, arguments);
    return {(geometry.block[0] == 128 ? 0.1 : 0.2) * (geometry.grid[0] == 1 ? 4 : 1)};
  }
  Tally tally(const TallyJob& job) override {
    Tally total;
    // Most of a page is untouched, and this build is slow.
    if (job.start != nullptr && job.count > 100'000 &&
        std::memcmp(job.found, job.start, 4 * job.count) == 0 &&
        std::memcmp(job.answer, job.start, 4 * job.count) == 0)
      return total;
    for (int64_t i = 0; i < job.count; ++i) total.add<uint32_t>(job, i);
    return total;
  }
  void poison(const TallyJob& job, Poisoning what) override {
    for (int64_t i = 0; i < job.count; ++i) poison_element<uint32_t>(job, what, i);
  }
};

class Replay : public testing::Test {
 protected:
  static constexpr int64_t n = 2000;
  static constexpr int64_t page = cuda::ReplayDevice::page;

  Replay() {
    std::mt19937 random(1);
    std::generate_n(x, n, [&] { return std::uniform_real_distribution<float>(1, 2)(random); });
    std::fill_n(y, n, 0);
    std::iota(index, index + n, 0);
    std::shuffle(index, index + n, random);
  }

  /// As the observer would, after so many launches before.
  void record(const HostKernel& kernel, int earlier = 0,
              const cuda::Geometry& geometry = {{8, 1, 1}, {256, 1, 1}}) {
    device.kernel = kernel;
    std::array<void*, 3> arguments = {static_cast<void*>(&x), static_cast<void*>(&y),
                                      static_cast<void*>(&index)};
    while (earlier-- > 0) launch(kernel, geometry, arguments.data());
    recording = {
        .entry = "kernel", .grid = geometry.grid, .block = geometry.block, .store = folder.path()};
    const auto bytes_of = [](void* argument) {
      return std::span(*static_cast<const uint8_t**>(argument), 4 * n);
    };
    for (void* argument : arguments) {
      const auto bytes = bytes_of(argument);
      recording.arguments.emplace_back(static_cast<uint8_t*>(argument),
                                       static_cast<uint8_t*>(argument) + 8);
      recording.regions.push_back({.address = reinterpret_cast<uintptr_t>(bytes.data()),
                                   .bytes = 4 * n,
                                   .before = observing::digest_of(bytes, 0)});
      write_file(folder.path() / recording.regions.back().file(),
                 {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }
    launch(kernel, geometry, arguments.data());
    for (int i = 0; i < 3; ++i)
      recording.regions[i].after = observing::digest_of(bytes_of(arguments[i]), 0);
  }

  RecordedKernel loaded() {
    return {{[&](const Json& request) { return replayer.answer(request); }, [](const Json&) {}},
            {4},
            recording,
            0.2};
  }
  Section tuned() {
    RecordedKernel kernel = loaded();
    kernel.search(60);
    Section section;
    saved = kernel.conclude(section);
    return section;
  }

  Buffer memory = allocate_host(2 * page);
  float* x =
      static_cast<float*>(memory.get()) + -reinterpret_cast<uintptr_t>(memory.get()) % page / 4;
  float* y = x + 4096;
  int* index = reinterpret_cast<int*>(y + 4096);
  TemporaryFolder folder;
  HostDevice device;
  Replayer replayer{device, [](double) {}};
  observing::Recording recording;
  double saved = 0;
};

void gather(const Thread& thread, const float* x, float* y, const int* index) {
  if (thread.number < 2000) y[thread.number] = x[index[thread.number]];
}

TEST_F(Replay, FindsTheFastestBlockAndKeepsTheThreads) {
  record(gather);
  const Section section = tuned();
  EXPECT_THAT(section.verdict, HasSubstr("a block of 128 is fastest"));
  EXPECT_THAT(section.verdict, HasSubstr("2.00x as fast as the program's block of 256"));
  EXPECT_THAT(section.launch_line, HasSubstr("kernel<<<16, 128>>>"));
  EXPECT_THAT(section.groups[0].records, testing::Each(testing::Field(&Record::verified, true)));
  EXPECT_DOUBLE_EQ(saved, 0.5);
}

TEST_F(Replay, AnAnswerThatWasAlreadyThereProvesNothing) {
  // With another block it does only part of the work.
  record(
      [](const Thread& thread, float* x, float* y, int* index) {
        if (thread.block_size == 256 || thread.number < 1999) gather(thread, x, y, index);
      },
      1);
  EXPECT_THAT(tuned().verdict, HasSubstr("Its block is fixed at 256"));
  EXPECT_EQ(saved, 0);
}

TEST_F(Replay, AnUnwrittenZeroShowsToo) {
  x[index[7]] = 0;
  record([](const Thread& thread, float* x, float* y, int* index) {
    if (thread.block_size != 64 || thread.number != 7) gather(thread, x, y, index);
  });
  const std::vector<Record> records = tuned().groups[0].records;
  const auto wrong = std::ranges::find_if_not(records, &Record::has_time);
  ASSERT_NE(wrong, records.end());
  EXPECT_EQ(wrong->fault, "it leaves results unwritten: 1 entry of argument 2");
}

TEST_F(Replay, StrayWritesShowInInputsAndBetweenAllocations) {
  record([](const Thread& thread, float* x, float* y, int* index) {
    gather(thread, x, y, index);
    if (thread.block_size == 64) y[n + 3] = 5;
    if (thread.block_size == 32 && thread.number + 1 == thread.threads)
      x[0] = std::nextafter(x[0], 3.F);
  });
  std::vector<std::string> faults;
  for (const Section section = tuned(); const Record& record : section.groups[0].records) {
    if (!record.has_time()) faults.push_back(record.fault);
  }
  EXPECT_THAT(faults, testing::UnorderedElementsAre(HasSubstr("1 entry of memory outside every"),
                                                    HasSubstr("1 entry of argument 1")));
}

TEST_F(Replay, ABlockThatReadsPastTheEndIsWrong) {
  record([](const Thread& thread, float* x, float* y, int*) { y[0] += x[thread.number]; }, 0,
         {{7, 1, 1}, {256, 1, 1}});
  // As if the array ended with the last block.
  std::fill_n(x + 1792, n - 1792, 0);
  recording.regions[0].bytes = 4 * 1792;
  const std::span bytes(reinterpret_cast<const uint8_t*>(x), 4 * 1792);
  recording.regions[0].before = recording.regions[0].after = observing::digest_of(bytes, 0);
  write_file(folder.path() / recording.regions[0].file(),
             {reinterpret_cast<const char*>(x), bytes.size()});
  const Section section = tuned();
  EXPECT_EQ(section.groups[0].records.size(), 10);
  for (const Record& record : section.groups[0].records)
    EXPECT_EQ(record.verified, 1792 % record.launch->block[0] == 0);
}

TEST_F(Replay, AnUpdateInPlaceStartsAfreshEachTime) {
  record(
      [](const Thread& thread, float* x, float* y, int*) {
        for (int64_t i = thread.number; i < n; i += thread.threads) y[i] += x[i];
      },
      2, {{1, 1, 1}, {256, 1, 1}});
  const Section section = tuned();
  EXPECT_THAT(section.groups[0].records, testing::Each(testing::Field(&Record::verified, true)));
  EXPECT_THAT(section.launch_line, HasSubstr("need not cover the data"));
}

TEST_F(Replay, FloatsMayBeSummedInAnotherOrderButIntegersMustBeEqual) {
  record([](const Thread& thread, float* x, float* y, int*) {
    if (thread.number < n)
      y[thread.number] = x[thread.number] * (thread.block_size == 256  ? 1
                                             : thread.block_size == 64 ? 1.001F
                                                                       : 1.000001F);
  });
  const Section floats = tuned();
  EXPECT_EQ(std::ranges::count(floats.groups[0].records, false, &Record::verified), 1);
  EXPECT_THAT(floats.assumptions,
              testing::ElementsAre(testing::Pair("argument 2", HasSubstr("float32"))));
  record([](const Thread& thread, float*, float*, int* index) {
    if (thread.number < n)
      index[thread.number] = 1'000'000'000 + (thread.block_size == 256 ? 0 : 1);
  });
  recording.entry = "_Z6kernelPfS_Pi";
  EXPECT_THAT(tuned().verdict, HasSubstr("Its block is fixed"));
}

TEST_F(Replay, ASlightDifferenceDoesNotMakeTheBlockFixed) {
  record([](const Thread& thread, float*, float* y, int*) {
    y[0] = thread.block_size == 256 ? 1000 : 1005;
  });
  EXPECT_THAT(tuned().verdict, HasSubstr("by 0.005 of its size"));
}

TEST_F(Replay, PartialSumsDependOnTheGrid) {
  record([](const Thread& thread, float* x, float* y, int*) {
    if (thread.in_block == 0) y[thread.block] = 0;
    if (thread.number < n) y[thread.block] += x[thread.number];
  });
  EXPECT_THAT(tuned().verdict, HasSubstr("depends on its grid: it writes 8 results from 8 blocks"));
}

TEST_F(Replay, SaysWhatIsWrongWithTheProgramsOwnLaunch) {
  record([](const Thread& thread, float*, float* y, int*) { y[thread.number] = 1; });
  EXPECT_THAT(tuned().verdict, HasSubstr("overruns: it writes 48 entries"));
  std::fill_n(x + n, 48, 0);
  record([](const Thread& thread, float* x, float* y, int*) {
    y[thread.number % n] += x[thread.number];
  });
  EXPECT_THAT(tuned().verdict, HasSubstr("its result depends on memory outside"));
  record([](const Thread&, float*, float* y, int*) { y[5] = 0; });
  EXPECT_THAT(tuned().verdict, HasSubstr("too trivial to check"));
  int launches = 0;
  record([&](const Thread& thread, float*, float*, int* index) {
    if (thread.number == 0) index[0] = ++launches;
  });
  const Section section = tuned();
  EXPECT_THAT(section.verdict, HasSubstr("it races"));
  EXPECT_EQ(section.groups[0].records.at(0).rank, Rank::unverified);
}

TEST_F(Replay, RefusesAKernelThatGaveAnotherResultInTheProgram) {
  float unseen = 1;
  record([&](const Thread&, float*, float* y, int*) { y[0] = unseen; });
  unseen = 2;
  EXPECT_THAT([&] { loaded(); }, fails_with<ValueError>("does not give the result that it gave"));
}

TEST_F(Replay, ChecksAnotherBuildAgainstTheFirst) {
  record(gather);
  RecordedKernel kernel = loaded();
  const observing::Recording first = recording;
  for (const int tile : {128, 64}) {
    std::fill_n(y, n, 0);
    record(
        [=](const Thread& thread, float* x, float* y, int* index) {
          if (tile == 128 || thread.number > 0) gather(thread, x, y, index);
        },
        0, {{2048 / tile, 1, 1}, {tile, 1, 1}});
    const observing::Recording other = std::exchange(recording, first);
    kernel.add_build({{"TILE", std::to_string(tile)}}, other);
  }
  Section section;
  kernel.conclude(section);
  EXPECT_THAT(section.verdict, HasSubstr("a block of 128, TILE=128 is fastest"));
  EXPECT_THAT(section.groups[0].records.at(2).fault,
              HasSubstr("differs: in 1 entry of argument 2"));
}

TEST(LaunchRules, FollowWhatEachAxisAllows) {
  using cuda::Geometry;
  // A warp for each of 1000 rows, with the rows along y in a block and along x in the grid.
  const LaunchRules rows =
      LaunchRules::find({{125, 1, 1}, {32, 8, 1}, 64}, 132, [](const Geometry& given) {
        return given.block[0] == 32 && given.block[1] * given.grid[0] >= 1000;
      });
  EXPECT_FALSE(rows.strides);
  EXPECT_EQ(rows.candidates(132).size(), 6);
  EXPECT_THAT(rows.with_block({32, 16, 1}),
              testing::FieldsAre(testing::ElementsAre(63, 1, 1), testing::_, 128));

  const LaunchRules square =
      LaunchRules::find({{64, 64, 1}, {16, 16, 1}}, 132, [](const Geometry& given) {
        return given.block[0] == given.block[1] && given.block[0] * given.grid[0] >= 1024 &&
               given.block[1] * given.grid[1] >= 1024;
      });
  EXPECT_EQ(square.candidates(132).size(), 3);

  // One block does all the work, and more would each do it again.
  EXPECT_FALSE(
      LaunchRules::find({{1, 1, 1}, {64, 1, 1}}, 132, [](const Geometry&) { return 1; }).strides);
}

TEST(ElementFormats, ReadEachKindOfFloat) {
  const auto value = [](const char* type, uint64_t bits) {
    return format_of(type).value().value_of(bits);
  };
  EXPECT_EQ(value("__half const*", 0xC500), -5);
  EXPECT_EQ(value("__half2*", 1), 0x1p-24);
  EXPECT_EQ(value("__nv_bfloat16*", 0x3FC0), 1.5);
  EXPECT_EQ(value("__nv_bfloat16*", 0x7F80), INFINITY);
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    const uint64_t bits = random() >> (i % 64);
    EXPECT_THAT(value("double*", bits), testing::NanSensitiveDoubleEq(same_bits<double>(bits)));
    const auto low = static_cast<uint32_t>(bits);
    EXPECT_THAT(value("float4 const*", low), testing::NanSensitiveDoubleEq(same_bits<float>(low)));
  }
  EXPECT_FALSE(format_of("unsigned char const*").value().is_float());
  EXPECT_EQ(format_of("float**"), std::nullopt);
}

}  // namespace
}  // namespace breakeven::tuning
