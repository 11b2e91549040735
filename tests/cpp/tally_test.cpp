// A GPU tallies and poisons as the host does.
#include <random>

#include "core/visit.hpp"
#include "cuda/replay_device.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

using Tallies = OnEachDevice;

auto fields_of(const Tally& tally) {
  return std::tuple(tally.written, tally.nonzero, tally.normal, tally.moderate, tally.exponents,
                    tally.any_bits, tally.all_bits, tally.changed, tally.differing, tally.unwritten,
                    tally.stray, tally.unwritten_error, tally.stray_error, tally.written_error);
}

TEST_P(Tallies, AreThoseOfAPlainLoop) {
  const auto instruments = hardware().open_instruments(0);
  const auto gpu = cuda::open_replay_device(0, *instruments, {});
  gpu->spoil_shared_memory();
  std::mt19937 random(1);
  for (const ElementFormat format : {ElementFormat{1}, {2, 5}, {2, 8}, {4}, {4, 8}, {8, 11}}) {
    const auto count = static_cast<int64_t>(1 + random() % 5000);
    const int64_t bytes = count * format.bytes;
    std::vector<uint8_t> near(3 * bytes);
    for (uint8_t& byte : near) byte = random() % 8 == 0 ? random() % 64 : 0;
    const Buffer far = gpu->allocate(3 * bytes);
    gpu->copy(near.data(), far.get(), 3 * bytes);
    const auto job_at = [&](void* memory) {
      auto* first = static_cast<uint8_t*>(memory);
      return TallyJob{first, first + bytes, first + 2 * bytes, count, format, 0.25};
    };
    visit_bits(integer_dtype(format.bytes, false), [&](auto tag) {
      for (const Poisoning what : {Poisoning::start, Poisoning::found, Poisoning::start}) {
        Tally expected;
        for (int64_t i = 0; i < count; ++i) expected.add<BE_TYPE(tag)>(job_at(near.data()), i);
        EXPECT_EQ(fields_of(gpu->tally(job_at(far.get()))), fields_of(expected));
        gpu->poison(job_at(far.get()), what);
        for (int64_t i = 0; i < count; ++i)
          poison_element<BE_TYPE(tag)>(job_at(near.data()), what, i);
      }
    });
  }
}

INSTANTIATE_TEST_SUITE_P(, Tallies, testing::Values("gpu"));

}  // namespace
}  // namespace breakeven
