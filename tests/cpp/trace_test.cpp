#include "observe/trace.hpp"

#include "observe/symbols.hpp"
#include "support.hpp"

namespace breakeven::observing {
namespace {

using enum Event::Kind;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr int64_t gigabyte = 1'000'000'000;
constexpr Prices prices{.pinned_copy = 50e9, .pinning = 5e9, .launch = 4e-6};

/// A program that does one thing after another.
class Trace : public testing::Test {
 protected:
  Event& then(Event::Kind kind, double milliseconds, int64_t bytes = 0) {
    const int64_t start = run.end;
    run.end += static_cast<int64_t>(milliseconds * 1e6);
    return run.events.emplace_back(
        Event{kind, true, start, run.end, bytes, 0, static_cast<uint32_t>(run.events.size())});
  }
  /// A gigabyte in 100 ms.
  void copy(Event::Kind kind, uint64_t host, uint64_t sample = 0) {
    Event call = then(kind, 100, gigabyte);
    call.kind = kind == upload ? upload_call : download_call;
    call.host = host;
    call.sample = sample;
    run.events.push_back(call);
  }
  double saving(const std::string& words) const {
    for (const auto& [seconds, change] : savings_of(run, prices)) {
      if (change.find(words) != std::string::npos) return seconds;
    }
    return 0;
  }

  Observation run{.names = {"_Z3addPf"}};
};

TEST_F(Trace, CountsEachInstantOnce) {
  then(start_up, 300);
  copy(upload, 1);
  Event waiting = then(kernel, 400);
  waiting.kind = wait;
  waiting.end += 50'000'000;
  run.events.push_back(waiting);
  run.end += 200'000'000;
  const Section section = trace_of(run, prices);
  std::vector<std::pair<std::string, int>> shares;
  for (const Record& record : section.groups[0].records)
    shares.emplace_back(record.op, std::lround(100 * record.share));
  EXPECT_THAT(shares, ElementsAre(FieldsAre("kernels", 40), FieldsAre("upload", 10),
                                  FieldsAre("start-up", 30), FieldsAre("waits", 5),
                                  FieldsAre(HasSubstr("idle"), 15)));
  EXPECT_EQ(section.groups[1].records.at(0).op, "add");
  EXPECT_THAT(
      section.verdict,
      HasSubstr("Of the program's 1.00 s, kernels take 40.0%. To save up to 100 ms, overlap"));
}

TEST_F(Trace, PinningMustRepayItself) {
  for (const uint64_t array : {1, 2, 3, 1}) copy(upload, array);
  EXPECT_EQ(saving("pinned"), 0);
  copy(upload, 1);
  EXPECT_THAT(saving("pinned"), DoubleNear(3 * 0.08 - 0.2, 1e-9));
}

TEST_F(Trace, TellsReturningAndRepeatedDataFromNew) {
  for (const uint64_t contents : {5, 6, 7}) {
    copy(upload, 1, contents);
    copy(download, 2);
  }
  EXPECT_EQ(saving("back and forth") + saving("upload once"), 0);
  copy(upload, 1, 7);
  copy(upload, 2, 8);
  EXPECT_THAT(saving("upload once"), DoubleNear(0.1, 1e-9));
  EXPECT_THAT(saving("back and forth"), DoubleNear(0.2, 1e-9));
}

TEST_F(Trace, FindsTinyLaunchesAndAllocationInALoop) {
  for (int i = 0; i < 5; ++i) then(allocation, 1, 64);
  EXPECT_EQ(saving("allocate"), 0);
  for (int i = 0; i < 100'000; ++i) {
    then(kernel, 0.002);
    if (i % 10'000 != 0) continue;
    then(release, 2);
    then(allocation, 1, 64);
  }
  EXPECT_THAT(saving("fuse the 100,000 launches"), DoubleNear(0.4, 1e-9));
  EXPECT_THAT(saving("10 allocations"), DoubleNear(0.03, 1e-9));
  EXPECT_LT(trace_of(run, prices).timeline.size(), 100);
}

TEST(Signatures, AreReadFromMangledNames) {
  const Signature product = Signature::of("_ZN2v23mulIfLi16EEEvPKT_PS1_St4pairIiiE");
  EXPECT_EQ(product.name, "v2::mul<float, 16>");
  EXPECT_THAT(product.parameters, ElementsAre("float const*", "float*", "std::pair<int, int>"));
  for (const char* name : {"mul", "v2::mul", "mul<float,16>"})
    EXPECT_TRUE(product.answers_to(name)) << name;
  for (const char* name : {"ul", "v2", "mul<float,8>"})
    EXPECT_FALSE(product.answers_to(name)) << name;
  EXPECT_THAT(Signature::of("_ZN12_GLOBAL__N_14noneEv"), FieldsAre("none", ElementsAre()));
  EXPECT_THAT(Signature::of("f"), FieldsAre("f", ElementsAre()));
  EXPECT_TRUE(symbols_of("\177ELF, cut short").empty());
}

}  // namespace
}  // namespace breakeven::observing
