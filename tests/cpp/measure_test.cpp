#include <numeric>
#include <random>

#include "measure/statistics.hpp"
#include "measure/verify.hpp"
#include "support.hpp"

namespace breakeven::measure {
namespace {

using testing::HasSubstr;

TEST(Statistics, TheIntervalIsTheTextbooksOrderStatistics) {
  std::vector<double> samples(100);
  std::iota(samples.rbegin(), samples.rend(), 1);
  const Estimate found = estimate(samples);
  EXPECT_EQ(found.median, 50.5);
  EXPECT_EQ(found.low, 40);
  EXPECT_EQ(found.high, 61);
}

TEST(Statistics, TheRuleStopsOnANarrowIntervalOrTheBudget) {
  const StoppingRule rule{.budget_seconds = 1};
  EXPECT_FALSE(rule.is_met({1, 1, 1}, 0.1));
  EXPECT_TRUE(rule.is_met({1, 1, 1, 1, 1, 1.01}, 0.1));
  EXPECT_FALSE(rule.is_met({1, 2, 3, 4, 5, 6}, 0.1));
  EXPECT_TRUE(rule.is_met({1, 2}, 1.1));
}

template <class T>
Array random_matrix(int64_t n, double scale) {
  std::mt19937_64 random(n);
  std::normal_distribution<double> normal(0, scale);
  Array matrix({n, n}, dtype_of<T>());
  std::generate_n(matrix.data<T>(), n * n, [&] { return static_cast<T>(normal(random)); });
  return matrix;
}

TEST(Verification, FindsOneWrongIntegerAmongMany) {
  const Array a = random_matrix<int>(600, 100);
  const Array c = matmul(a, a);
  EXPECT_EQ(verify_product(a, a, c, Overflow::error), "");
  c.data<int>()[123 * 600 + 456] ^= 1 << 30;
  EXPECT_THAT(verify_product(a, a, c, Overflow::error), HasSubstr("entry (123, 456)"));
  EXPECT_THAT(compare_products(a, a, c, matmul(a, a)), HasSubstr("entry (123, 456)"));
  poison(c);
  EXPECT_THAT(verify_product(a, a, c, Overflow::error), HasSubstr("entry (0, 0)"));
}

TEST(Verification, JudgesFloatsByTheBoundAtAnyScale) {
  for (const double scale : {1e-12, 1.0, 1e12}) {
    const Array a = random_matrix<float>(100, scale);
    const Array c = matmul(a, a);
    const Array near = matmul(a, a);
    near.data<float>()[7] += static_cast<float>(1e-5 * scale * scale);
    EXPECT_EQ(verify_product(a, a, near, Overflow::error), "");
    EXPECT_EQ(compare_products(a, a, c, near), "");
    near.data<float>()[7] += static_cast<float>(1e-2 * scale * scale);
    EXPECT_THAT(verify_product(a, a, near, Overflow::error), HasSubstr("entry (0, 7)"));
    EXPECT_THAT(compare_products(a, a, c, near), HasSubstr("entry (0, 7)"));
  }
}

}  // namespace
}  // namespace breakeven::measure
