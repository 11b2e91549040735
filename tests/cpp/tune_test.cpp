#include <fstream>

#include "core/files.hpp"
#include "support.hpp"
#include "tune/search/journal.hpp"
#include "tune/search/search.hpp"
#include "tune/search/space.hpp"
#include "tune/source/source.hpp"
#include "tune/source/source_file.hpp"
#include "tune/worker/outputs.hpp"

namespace breakeven::tuning {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Expressions, FollowC) {
  const Variables known{{"n", 10}, {"block.x", 4}};
  for (const auto& [text, value] : std::map<std::string, double>{{"1 + 2 * 3 - 4", 3},
                                                                 {"n / block", 2},
                                                                 {"ceil(n / blockDim.x)", 3},
                                                                 {"n / 4.0", 2.5},
                                                                 {"-2 ** 2", -4},
                                                                 {"1 << 3 + 1", 16},
                                                                 {"n % 4 == 2 and not n < 5", 1},
                                                                 {"min(n, 3, max(1, 2))", 2},
                                                                 {"1e3", 1000},
                                                                 {"2.5f", 2.5},
                                                                 {"(block.x & 31) == 4", 1},
                                                                 {"n & 3 == 2", 0},
                                                                 {"n ^ 3", 9},
                                                                 {"2 ^ 3", 1},
                                                                 {"1 | 2 ^ 7 & 5", 7},
                                                                 {"~n", -11},
                                                                 {"0x1fu + 1ull", 32},
                                                                 {"n > 20 ? 1 : n > 5 ? 2 : 3", 2},
                                                                 {"2 == 2 < 3", 0},
                                                                 {"sizeof(float) * block.x", 16},
                                                                 {"2 ** 3 ** 2", 512},
                                                                 {"!(n > 1) || 0", 0}}) {
    EXPECT_EQ(evaluate(text, known), value) << text;
  }
  for (const char* text :
       {"", "n +", "(1", "m", "1 / 0", "f(1)", "1 2", "2^20", "1.5 & 1", "n ? 1"})
    EXPECT_THROW(evaluate(text, known), ValueError) << text;
}

TEST(Extents, AreAlternativesOrDimensions) {
  const Variables known{{"TILE", 8}, {"max_x", 4}};
  EXPECT_THAT(parse_extents({"128,256"}, 1, known),
              ElementsAre(Formulas{"128", "1", "1"}, Formulas{"256", "1", "1"}));
  EXPECT_THAT(parse_extents({"16,8", "TILExmax_x"}, 2, known),
              ElementsAre(Formulas{"16", "8", "1"}, Formulas{"TILE", "max_x", "1"}));
  EXPECT_EQ(parse_extents({"16x16,32x8"}, 2, known).size(), 2);
}

TEST(Sources, AnyScrapOfTextIsReadWithoutHarm) {
  const std::vector<std::string> scraps = {
      "__global__ ", "void ",    "k",          "(",       ")",     "{",  "}",  "<",
      ">",           "template", "namespace ", "extern ", "\"C\"", ";",  ",",  "=",
      "\n",          "#if 0\n",  "#define ",   "#line ",  "/*",    "//", "\\", "'",
      "R\"(",        "::",       "operator",   "[",       "\xC2",  "1"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 5000; ++trial) {
    std::string text;
    for (int i = 0; i < trial % 40; ++i) text += scraps[random() % scraps.size()];
    kernels_in_python(text);
    const Source source(find_sources("k.cu", text, {})[0]);
    for (const Function& function : source.functions())
      ASSERT_EQ(source.extract(function, "", {}).text.size(), source.text().size()) << text;
  }
}

TEST(Search, FindsANarrowValleyFarSoonerThanChance) {
  std::vector<std::vector<double>> points(size_t{8} * 8 * 8 * 4);
  for (int i = 0; i < std::ssize(points); ++i)
    points[i] = {i % 8 * 1.0, (i >> 3) % 8 * 1.0, (i >> 6) % 8 * 1.0, (i >> 9) * 1.0};
  int tried = 0;
  for (uint64_t seed = 0; seed < 5; ++seed) {
    Search search(points, seed);
    for (double distance = 1; distance > 0; ++tried) {
      const int next = search.suggest(1)[0];
      const std::vector<double>& at = points[next];
      distance = std::abs(at[0] - 5) + std::abs(at[1] + at[0] - 7) + 2 * std::abs(at[2] - 1);
      search.tell(next, at[2] == 7 ? std::nullopt : std::optional(3 + distance));
    }
  }
  EXPECT_LT(tried / 5, 80);  // chance takes 410
}

TEST(Journals, KeepWhatWasFoundAndSkipDamage) {
  const TemporaryFolder cache;
  setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  Journal("a").add(7, {{.fault = "it crashed", .launch = Launch{.block = {8, 4, 1}}}, 2});
  const std::filesystem::path path =
      *std::filesystem::directory_iterator(cache.path() / "breakeven/tuning");
  std::ofstream(path, std::ios::app)
      << R"({"journal":1,"setting":3,"outcome":{"record":{"seconds":{"median":0.5}}}})"
      << "\n{\"journal\":1,\"sett";
  Journal resumed("a");
  ASSERT_EQ(resumed.earlier().size(), 2);
  EXPECT_EQ(resumed.earlier()[0].second.record.launch.value().block[1], 4);
  EXPECT_EQ(resumed.earlier()[1].second.record.seconds.median, 0.5);
  EXPECT_TRUE(Journal("b").earlier().empty());
  resumed.remove();
  EXPECT_FALSE(std::filesystem::exists(path));
  unsetenv("XDG_CACHE_HOME");
}

TEST(Outputs, FloatsMayDifferByRoundingAlone) {
  const Plan plan{.arguments = {{.name = "c", .dtype = DType::float32}}};
  const auto outputs = [](const std::vector<float>& values) {
    const Array array({std::ssize(values)}, DType::float32);
    std::ranges::copy(values, array.data<float>());
    return Outputs{array};
  };
  const Outputs known = outputs({1000, 0.001, NAN});
  EXPECT_EQ(differences(plan, outputs({1000.001, 0.0011, NAN}), known, 1), "");
  EXPECT_THAT(differences(plan, outputs({1000.1, 0.001, NAN}), known, 1),
              HasSubstr("c[0] is 1000.1 but should be 1000.0"));
  EXPECT_EQ(differences(plan, outputs({1000.1, 0.001, NAN}), known, 1'000'000), "");
  EXPECT_THAT(differences(plan, outputs({1000, NAN, NAN}), known, 1), HasSubstr("c[1]"));
}

}  // namespace
}  // namespace breakeven::tuning
