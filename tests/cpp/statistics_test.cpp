#include <numeric>
#include <random>

#include <breakeven/questions.hpp>
#include "measure/break_even.hpp"
#include "measure/trials.hpp"
#include "support.hpp"

namespace breakeven::measure {
namespace {

using testing::ElementsAre;

Estimate of(const std::vector<double>& samples) { return estimate(samples); }

TEST(Statistics, TheIntervalIsTheTextbooksOrderStatistics) {
  std::vector<double> samples(100);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const Estimate found = estimate(samples);
  EXPECT_EQ(found.median, 50.5);
  EXPECT_EQ(found.low, 40);
  EXPECT_EQ(found.high, 61);
}

TEST(Statistics, TheIntervalHoldsTheMedianOfSkewedSamples) {
  std::mt19937 random(1);
  std::lognormal_distribution<double> skewed(0, 1);
  for (const int count : {6, 17, 60}) {
    int held = 0;
    for (int trial = 0; trial < 2000; ++trial) {
      std::vector<double> samples(count);
      std::ranges::generate(samples, [&] { return skewed(random); });
      const Estimate found = estimate(samples);
      held += found.low <= 1 && found.high >= 1 ? 1 : 0;
    }
    EXPECT_GE(held, 1880);
    EXPECT_LE(held, 1985);
  }
}

TEST(Statistics, DisturbedAndThrottledSamplesAreNoticed) {
  EXPECT_EQ(of({1, 1.01, 0.99, 1.02, 1, 1, 1.01, 3}).disturbed, 1);
  EXPECT_FALSE(of({1, 1.01, 0.99, 1.02, 1, 1, 1.01, 3}).is_doubtful());
  EXPECT_TRUE(of({1, 1.01, 0.99, 1.02, 1, 2, 4, 3}).is_doubtful());
  const Estimate some = estimate(std::vector<Sample>{{1}, {2}, {3}, {9, true}, {9, true}});
  EXPECT_EQ(std::pair(some.median, some.throttled), std::pair(2.0, 2));
  EXPECT_EQ(estimate(std::vector<Sample>{{1}, {9, true}, {9, true}}).median, 9);
}

TEST(Statistics, TheRuleStopsOnANarrowIntervalOrTheBudget) {
  const StoppingRule rule{.budget_seconds = 1};
  EXPECT_FALSE(rule.is_met(of({1, 1, 1}), 0.1));
  EXPECT_TRUE(rule.is_met(of({1, 1, 1, 1, 1, 1.01}), 0.1));
  EXPECT_FALSE(rule.is_met(of({1, 2, 3, 4, 5, 6}), 0.1));
  EXPECT_TRUE(rule.is_met(of({1, 2}), 1.1));
}

/// Trials whose times are drawn about these means, with a spread of 2%.
std::vector<Record> raced(const std::vector<double>& means, std::mt19937& random,
                          std::vector<int>& order) {
  std::vector<Trial> trials(means.size());
  for (int i = 0; i < std::ssize(means); ++i) {
    trials[i].check = [] { return ""; };
    trials[i].run = [&, i] {
      order.push_back(i);
      return Sample{means[i] * std::normal_distribution<double>(1, 0.02)(random)};
    };
  }
  run_trials(trials, {.seconds = 60, .drops_losers = true});
  std::vector<Record> records;
  std::ranges::transform(trials, std::back_inserter(records), &Trial::record);
  rank(records);
  return records;
}

TEST(Trials, EqualSettingsTieAndSlowerOnesDoNot) {
  std::mt19937 random(2);
  for (int run = 0; run < 10; ++run) {
    std::vector<int> order;
    const std::vector<Record> records = raced({1e-3, 1e-3, 1.1e-3, 1e-3, 1.5e-3}, random, order);
    for (const int i : {0, 1, 3}) EXPECT_NE(records[i].rank, Rank::slower);
    for (const int i : {2, 4}) EXPECT_EQ(records[i].rank, Rank::slower);
    EXPECT_EQ(records[4].seconds.samples, 3);
    // After the warm-up, each has its turn before any has a second.
    EXPECT_THAT(std::vector(order.begin() + 5, order.begin() + 10),
                testing::UnorderedElementsAre(0, 1, 2, 3, 4));
  }
}

TEST(Trials, DifferencesUnderTheTimersResolutionAreTies) {
  EXPECT_FALSE(is_faster(Estimate::exactly(2.0e-6), Estimate::exactly(2.4e-6)));
  EXPECT_TRUE(is_faster(Estimate::exactly(2.0e-4), Estimate::exactly(2.4e-4)));
}

std::pair<int64_t, int64_t> crossing(const std::vector<double>& gpu_over_cpu) {
  Race race;
  for (const double ratio : gpu_over_cpu) {
    const int64_t size = 10 * (std::ssize(race) + 1);
    race[size] = {Estimate::exactly(1), Estimate::exactly(ratio)};
  }
  return {locate(race).low, locate(race).high};
}

TEST(BreakEven, IsARangeOrNever) {
  using Range = std::pair<int64_t, int64_t>;
  EXPECT_EQ(crossing({9, 2, 0.5, 0.1}), Range(20, 30));
  EXPECT_EQ(crossing({9, 1, 1, 0.1}), Range(10, 40));
  EXPECT_EQ(crossing({9, 0.5, 2, 0.1}), Range(30, 40));
  EXPECT_EQ(crossing({0.5, 0.1}), Range(0, 10));
  EXPECT_EQ(crossing({9, 0.5, 2}).second, 0);
}

TEST(Sizes, AreReadAsPeopleTypeThem) {
  for (const char* text :
       {"1000000", "1e6", "1,000,000", "1_000_000", "10^6", "10**6", " 1000000.0"}) {
    EXPECT_THAT(Size::parse(text).extents, ElementsAre(1'000'000)) << text;
  }
  for (const char* text : {"3840x2160", "3840 X 2160", "3840×2160", "w=3840, h=2160"}) {
    EXPECT_THAT(Size::parse(text).extents, ElementsAre(3840, 2160)) << text;
  }
  for (const char* text :
       {"0", "-5", "1.5", "1,5", "1e99", "nan", "3x", "1x2x3x4", "n=", "n=1,n=2", "big"}) {
    EXPECT_THROW(Size::parse(text), ValueError) << text;
  }
}

}  // namespace
}  // namespace breakeven::measure
