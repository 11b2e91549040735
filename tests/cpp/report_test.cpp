#include "measure/questions.hpp"
#include "measure/verdicts.hpp"
#include "report/csv.hpp"
#include "report/html.hpp"
#include "report/terminal.hpp"
#include "support.hpp"

namespace breakeven::measure {
namespace {

using testing::HasSubstr;
using testing::Not;

/// A sum on the CPU beside one more variant, and a predicted GPU.
Report compared_with(const Variant& other, const Dims& shape = {1000}) {
  Lab lab({.profile = "h100"}, 0.2);
  Workload workload = workload_of(lab, Problem::random(Op::add, shape, DType::int32));
  workload.variants.insert(workload.variants.begin(), other);
  Report report = lab.report();
  Section& section = report.sections.emplace_back(Section{.title = other.name});
  add_comparison(lab, workload, other.name, 0.1, section);
  review(section);
  return report;
}

TEST(Report, AVariantThatLeavesEntriesUnwrittenIsWrongAndHasNoTime) {
  const Report report = compared_with(
      {"lazy", Variant::Kind::one_core, [](Arrays arrays) {
         add(slice(arrays[0], 0, 0, 900), slice(arrays[1], 0, 0, 900), slice(arrays[2], 0, 0, 900));
       }});
  const Section& section = report.sections[0];
  EXPECT_TRUE(report.has_failed());
  EXPECT_FALSE(section.groups[0].records[0].verified);
  EXPECT_EQ(section.groups[0].records[0].seconds.samples, 0);
  EXPECT_THAT(report::to_text(report, false), testing::AllOf(HasSubstr("WRONG: entry (900,) is"),
                                                             HasSubstr("WRONG: lazy did not")));
  for (const SpeedUp& speed_up : section.speed_ups)
    EXPECT_THAT(speed_up.includes, Not(HasSubstr("lazy")));
}

TEST(Report, NamesStayText) {
  const std::string name = R"(=1+1,"</script><b id=x>{{ json }})";
  const Report report = compared_with(
      {name, Variant::Kind::one_core, [](Arrays arrays) { add(arrays[0], arrays[1], arrays[2]); }});
  EXPECT_FALSE(report.has_failed());
  for (const std::string& page : {report::to_html(report), report::to_html_tables(report)}) {
    EXPECT_EQ(page.find("<b id=x>"), std::string::npos);
    EXPECT_NE(page.find("&lt;b id=x&gt;{{ json }}"), std::string::npos);
  }
  EXPECT_THAT(report::to_csv(report), HasSubstr("\r\n\"'=1+1,\"\"</script>"));
}

Record timed(const char* variant, Scope scope, double seconds) {
  return {
      .variant = variant, .scope = scope, .verified = true, .seconds = Estimate::exactly(seconds)};
}

Section judged(double resident, double pinned, double ordinary) {
  Section section;
  judge_variants({timed("loop", Scope::one_core, 400), timed("ours", Scope::all_cores, 10),
                  timed("kernel", Scope::kernel, 1), timed("ours", Scope::resident, resident),
                  timed("ours", Scope::pinned, pinned), timed("ours", Scope::ordinary, ordinary)},
                 section);
  return section;
}

TEST(Verdict, FollowsTheStartingPointThatWins) {
  EXPECT_THAT(judged(1, 2, 5).verdict, HasSubstr("is worth it: it is 2.00x"));
  EXPECT_THAT(judged(1, 5, 20).verdict, HasSubstr("only from pinned memory"));
  EXPECT_THAT(judged(20, 30, 40).verdict, HasSubstr("not worth it"));
  const Section staying = judged(1, 30, 41);
  EXPECT_EQ(staying.repaying_operations, 5);
  EXPECT_THAT(staying.verdict, HasSubstr("stays there for 5 operations"));
  EXPECT_EQ(staying.speed_ups[0].ratio, 400);
  EXPECT_THAT(staying.speed_ups[0].includes,
              HasSubstr("no launch or copies, against loop on one core"));
}

TEST(Verdict, ARatioWithinItsErrorIsTooCloseToCall) {
  EXPECT_THAT(judged(1, 2, 9.95).verdict,
              testing::AllOf(HasSubstr("too close to call"), Not(HasSubstr("worth"))));
  EXPECT_THAT(judged(10.05, 20, 30).verdict, HasSubstr("too close to call"));
  std::vector<Record> records = {timed("ours", Scope::all_cores, 10),
                                 timed("ours", Scope::resident, 1),
                                 timed("ours", Scope::ordinary, 8)};
  for (const bool is_predicted : {false, true}) {
    records[0].predicted = is_predicted;
    Section section;
    judge_variants(records, section);
    EXPECT_THAT(section.verdict, HasSubstr(is_predicted ? "too close to call" : "is worth it"));
    EXPECT_THAT(section.verdict, HasSubstr("as fast as ours on all cores"));
    EXPECT_EQ(section.speed_ups.back().is_too_close, is_predicted);
  }
}

}  // namespace
}  // namespace breakeven::measure
