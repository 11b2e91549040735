// compare and tune, as a C++ program asks them.
#include <nlohmann/json.hpp>

#include "support.hpp"

namespace breakeven {
namespace {

using testing::HasSubstr;
using Runs = Functions::Version::Runs;
using Questions = OnEachDevice;

const Record& record_of(const Report& report, const std::string& variant) {
  for (const Record& record : report.sections.at(0).groups.at(0).records) {
    if (record.variant == variant) return record;
  }
  throw std::out_of_range(variant);
}

void double_each(std::span<const View> arrays) {
  for (int64_t i = 0; i < arrays[0].shape[0]; ++i)
    static_cast<float*>(arrays[1].data)[i] = 2 * static_cast<const float*>(arrays[0].data)[i];
}

Functions doubling(Location device) {
  const auto by_adding = [](std::span<const View> arrays) { add(arrays[0], arrays[0], arrays[1]); };
  return {.name = "double",
          .operands =
              [](int64_t size) {
                const Array x({size}, DType::float32);
                std::generate_n(static_cast<float*>(x.view().data), size,
                                [value = 0.F]() mutable { return value += 0.5F; });
                return std::vector<Functions::Operand>{
                    {x}, {Array({size}, DType::float32), false, true}};
              },
          .size = 100'000,
          .versions = {{"loop", Runs::on_one_core, double_each},
                       {"add", device.is_gpu() ? Runs::on_gpu : Runs::on_all_cores, by_adding}}};
}

TEST_P(Questions, CompareAnOperationAndVerifyEveryVariant) {
  const Report report = compare({.call = {.op = Op::add}, .size = Size::parse("1e4")},
                                {.device = device(), .budget_seconds = 1});
  EXPECT_FALSE(report.has_failed());
  const std::vector<Record>& records = report.sections.at(0).groups.at(0).records;
  EXPECT_THAT(records, testing::Each(testing::Field(&Record::verified, true)));
  for (const Scope scope : {Scope::resident, Scope::pinned, Scope::ordinary})
    EXPECT_EQ(std::ranges::count(records, scope, &Record::scope) > 0, device().is_gpu());
  EXPECT_EQ(nlohmann::json::parse(report.json())["schema"], 1);
}

TEST_P(Questions, CompareTheCallersFunctionsAndNameTheBaseline) {
  const Report report = compare(doubling(device()), {.device = device(), .budget_seconds = 1});
  EXPECT_FALSE(report.has_failed());
  EXPECT_TRUE(record_of(report, "add").verified);
  EXPECT_THAT(report.verdict(), HasSubstr("loop"));
  EXPECT_EQ(report.sections[0].break_evens.empty(), !device().is_gpu());
}

TEST_P(Questions, NeverCrownAVersionThatSkipsItsWork) {
  Functions functions = doubling(device());
  functions.versions.push_back({"idle", functions.versions[1].runs, [](std::span<const View>) {}});
  const Report report = tune(functions, {.device = device(), .budget_seconds = 0.5});
  EXPECT_TRUE(report.has_failed());
  EXPECT_THAT(record_of(report, "idle").fault, HasSubstr("arrays[1]"));
  ASSERT_NE(report.best(), nullptr);
  EXPECT_NE(report.best()->variant, "idle");
}

BE_ON_EACH_DEVICE(Questions);

TEST(Functions, ThatCannotBeCheckedOrCalledAreRefused) {
  const breakeven::Setup setup{.device = Location::host()};
  EXPECT_THAT([&] { compare(Functions{}, setup); }, fails_with<ValueError>("need their operands"));
  Functions functions = doubling(Location::host());
  functions.operands = [](int64_t size) {
    return std::vector<Functions::Operand>{{Array({size}, DType::float32)}};
  };
  EXPECT_THAT([&] { tune(functions, setup); }, fails_with<ValueError>("no operand is written"));
}

}  // namespace
}  // namespace breakeven
