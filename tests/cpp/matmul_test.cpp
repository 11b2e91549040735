#include <random>

#include "hardware/steering.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

using Matmul = OnEachDevice;
using testing::ElementsAre;

TEST_P(Matmul, MultipliesViewsOfTheCallersMemory) {
  const std::vector<int> a = {1, 2, 3, 4, 5, 6};
  const std::vector<int> b = {7, 8, 9, 10, 11, 12};
  std::vector<int> c(4);
  matmul(view(a.data(), {2, 3}), view(b.data(), {3, 2}), view(c.data(), {2, 2}),
         {.device = device()});
  EXPECT_THAT(c, ElementsAre(58, 64, 139, 154));
}

TEST_P(Matmul, LeavesTheResultWhereTheOperandsLie) {
  const Array a = resident<int>({175702, 173294}, {2});
  EXPECT_THAT([&] { matmul(a, a); }, fails_with<OverflowError>("60902003240"));
  const Array wide = matmul(a, a, {.dtype = DType::int64});
  EXPECT_EQ(wide.view().location, device());
  EXPECT_THAT(values_of<int64_t>(wide), ElementsAre(60902003240));
}

TEST_P(Matmul, EverySchemeAgreesWithATextbookLoop) {
  std::mt19937_64 random(7);
  for (int trial = 0; trial < 12; ++trial) {
    const auto extent = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
    const int64_t m = extent(70);
    const int64_t k = extent(trial % 3 == 0 ? 2000 : 200);
    const int64_t n = extent(trial % 2 == 0 ? 6 : 70);
    std::uniform_int_distribution<int64_t> entry(trial % 2 == 0 ? 0 : -1000,
                                                 int64_t{1} << (8 + trial));
    std::vector<int64_t> a(m * k);
    std::vector<int64_t> b(k * n);
    std::vector<int64_t> expected(m * n);
    for (auto* operand : {&a, &b}) std::ranges::generate(*operand, [&] { return entry(random); });
    for (int64_t i = 0; i < m * n; ++i) {
      for (int64_t p = 0; p < k; ++p) expected[i] += a[i / n * k + p] * b[p * n + i % n];
    }
    Explanation ran;
    for (const char* scheme : {"direct", "float64", "digits", "residues"}) {
      const Steered steered({.scheme = scheme, .scratch_limit = 200 * kibibyte});
      const Array c = matmul(resident(a, {m, k}), resident(b, {k, n}), {.explanation = &ran});
      ASSERT_EQ(values_of<int64_t>(c), expected) << scheme << ", trial " << trial;
      ASSERT_EQ(ran.scheme, scheme);
    }
    const Steered steered({.scheme = "residues"});
    const Array c = matmul(resident(a, {m, k}), resident(b, {k, n}),
                           {.dtype = DType::float64, .explanation = &ran});
    ASSERT_EQ(ran.scheme, "residues");
    ASSERT_EQ(values_of<double>(c), std::vector<double>(expected.begin(), expected.end()));
  }
}

TEST_P(Matmul, StopsWhenThePollThrows) {
  struct Stop {};
  const Array stack = resident(std::vector<int>(2 * 400 * 400, 1), {2, 400, 400});
  EXPECT_THROW(matmul(stack, stack, {.poll = [] { throw Stop(); }}), Stop);
  EXPECT_THAT(values_of<int>(matmul(stack, stack)), testing::Each(400));
}

BE_ON_EACH_DEVICE(Matmul);

TEST(Views, ThatCannotBeRealAreRefused) {
  std::vector<int> values(8);
  const View good = view(values.data(), {2, 2});
  const auto refuses = [&](const View& bad, const std::string& cause) {
    EXPECT_THAT([&] { matmul(good, good, bad); }, fails_with<ValueError>(cause));
  };
  refuses({nullptr, DType::int32, {2, 2}, {2, 1}}, "null");
  refuses({reinterpret_cast<char*>(values.data()) + 1, DType::int32, {2, 2}, {2, 1}}, "aligned");
  refuses({values.data(), DType::int32, {2, 2}, {2}}, "one stride for each axis");
  refuses({values.data(), DType::int32, {2, -2}, {2, 1}}, "negative");
  refuses({values.data(), DType::int32, {2, 2}, {2, INT64_MAX / 2}}, "more memory");
  refuses({values.data(), DType::int32, {2, 2}, {0, 1}}, "repeats");
  EXPECT_THAT([] { Array({1 << 30, 1 << 30}, DType::int8); }, fails_with<ValueError>("2^48"));
  EXPECT_THAT([] { Array({1 << 22, 1 << 22}, DType::int64); }, fails_with<MemoryError>("128 TiB"));
}

}  // namespace
}  // namespace breakeven
