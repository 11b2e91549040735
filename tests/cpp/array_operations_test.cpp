#include <random>

#include "core/tiling.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

using testing::ElementsAre;

class ArrayOperations : public OnEachDevice {};
BE_ON_EACH_DEVICE(ArrayOperations);

TEST_P(ArrayOperations, AddBroadcastsAndPromotes) {
  const Array a = resident<int8_t>({1, 2, 3, 4}, {2, 2});
  EXPECT_THAT(values_of<float>(add(a, resident<float>({0.5, 10}, {2}))),
              ElementsAre(1.5, 12, 3.5, 14));
  EXPECT_THAT(values_of<int8_t>(add(a, -129)), ElementsAre(-128, -127, -126, -125));
  EXPECT_THAT([&] { add(a, 125); }, fails_with<OverflowError>("entry (1, 0) is 128"));
}

TEST_P(ArrayOperations, IncrementChangesAllOrNothing) {
  const Array a = resident<uint8_t>({1, 253, 7}, {3});
  increment(a);
  EXPECT_THAT([&] { increment(a, 2); }, fails_with<OverflowError>("increment: entry (1,) is 256"));
  EXPECT_THAT(values_of<uint8_t>(a), ElementsAre(2, 254, 8));
  increment(a, 2, {.overflow = Overflow::wrap});
  EXPECT_THAT(values_of<uint8_t>(a), ElementsAre(4, 0, 10));
}

TEST_P(ArrayOperations, SumTakesAxes) {
  const Array a = resident<int>({1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_THAT(values_of<int64_t>(sum(a)), ElementsAre(21));
  EXPECT_THAT(values_of<int64_t>(sum(a, {Dims{0}})), ElementsAre(5, 7, 9));
  EXPECT_EQ(sum(a, {Dims{-1}, true}).shape(), (Dims{2, 1}));
}

TEST(Polling, StopsALongJobButNotOneInPlace) {
  const Array a({(int64_t{1} << 26) + 1}, DType::int8);
  std::fill_n(a.data<int8_t>(), a.shape()[0], 1);
  const Options stopping{.device = Location::host(), .poll = [] { throw Error("stop"); }};
  EXPECT_THAT([&] { add(a, a, stopping); }, fails_with<Error>("stop"));
  increment(a, 1, stopping);
  EXPECT_EQ(*sum(a).data<int64_t>(), 2 * a.shape()[0]);
}

TEST(Tiling, CoversEveryElementOnceInOrder) {
  std::mt19937 random(3);
  const auto draw = [&](int most) { return static_cast<int64_t>(1 + random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const Dims shape{draw(5), draw(90), draw(200)};
    const Dims strides = row_major_strides(shape);
    const int64_t most = draw(20'000);
    const Tiling tiling(shape, cut_to(shape, strides, most));
    const Array whole(shape, DType::int8);
    int64_t covered = 0;
    for (int64_t number = 0; number < tiling.count(); ++number) {
      const View part = tiling.part<void>(whole, tiling.origin(number));
      ASSERT_EQ(part.data, whole.data<int8_t>() + covered);
      ASSERT_LE(element_count(part.shape), most);
      covered += element_count(part.shape);
    }
    ASSERT_EQ(covered, element_count(shape));
  }
}

}  // namespace
}  // namespace breakeven
