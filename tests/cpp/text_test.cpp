#include "io/text.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include "support.hpp"

namespace breakeven {
namespace {

using io::SizeLine;
using testing::ElementsAre;

Array parse(std::string_view text, SizeLine size_line = SizeLine::detect) {
  return io::parse_text(text, "f", size_line);
}

TEST(Text, IsReadHoweverItWasSaved) {
  for (const char* text : {"2 3\n1 2 3\n4 5 -6\n", "1 2 3\n4 5 -6", "2 3\n1\n2\n3\n4\n5\n-6\n",
                           "\xEF\xBB\xBF"
                           "2 3\r\n1 2 3 \r\n\r\n+4\t5\t-6\r\n\r\n",
                           "1 2 3\r4 5 -6\r"}) {
    const Array matrix = parse(text);
    EXPECT_EQ(matrix.shape(), Dims({2, 3})) << text;
    EXPECT_THAT(values_of<int64_t>(matrix), ElementsAre(1, 2, 3, 4, 5, -6));
  }
}

TEST(Text, TellsASizeLineFromData) {
  EXPECT_EQ(parse("2 2\n1 2\n3 4\n").shape(), Dims({2, 2}));
  EXPECT_EQ(parse("5 6\n1 2\n3 4\n").shape(), Dims({3, 2}));
  EXPECT_EQ(parse("0 3\n").shape(), Dims({0, 3}));
  for (const char* text : {"1 2\n3 4\n", "3 2\n1 2\n3 4\n", "2 2 1 2 3 4\n"}) {
    EXPECT_THAT([&] { parse(text); }, fails_with<FileError>("--size-line")) << text;
  }
  EXPECT_EQ(parse("1 2\n3 4\n", SizeLine::yes).shape(), Dims({1, 2}));
  EXPECT_EQ(parse("1 2\n3 4\n", SizeLine::no).shape(), Dims({2, 2}));
}

TEST(Text, NamesWhatIsWrongAndWhere) {
  const auto refuses = [](const char* text, const char* message) {
    EXPECT_THAT([&] { parse(text); }, fails_with<FileError>(message));
  };
  refuses("1 2 3\n4 5\n", "f:2: this row has 2 values but the first has 3");
  refuses("2 3\n1 2 3\n4 5 6 7\n", "6 values, but the file holds 7");
  refuses("1 2 3\r\n4 5x 6", "f:2:3: \"5x\" is not a number");
  refuses("9223372036854775808", "out of the range of int64");
  refuses("1e999", "out of the range of float64");
}

TEST(Text, FloatsReadBackToTheSameBits) {
  std::mt19937_64 random(8);
  std::vector<double> values = {0.0, -0.0, 3.0, 1e22, 5e-324, INFINITY};
  while (values.size() < 30000) {
    if (const auto value = std::bit_cast<double>(random()); !std::isnan(value))
      values.push_back(value);
  }
  std::string text;
  io::write_text(view(values.data(), {100, 300}), [&](std::string_view part) { text += part; });
  EXPECT_EQ(std::memcmp(parse(text).data<double>(), values.data(), values.size() * sizeof(double)),
            0);
}

}  // namespace
}  // namespace breakeven
