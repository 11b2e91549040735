// Files that release 0.1.0 wrote.
#include "core/embed.hpp"
#include "core/files.hpp"
#include "plan/profile.hpp"
#include "support.hpp"
#include "tune/search/journal.hpp"

BE_EMBED(profile_1, "tests/stored/profile-1.json")
BE_EMBED(journal_1, "tests/stored/journal-1.jsonl")

namespace breakeven {
namespace {

/// Whether every field of `stored` is in `now`, with its value.
bool is_kept(const tuning::Json& stored, const tuning::Json& now) {
  return std::ranges::all_of(tuning::Json::diff(stored, now),
                             [](const tuning::Json& change) { return change["op"] == "add"; });
}

TEST(Stored, AProfileOfVersionOneOpensWhole) {
  const Profile profile = parse_profile(profile_1());
  EXPECT_NEAR(profile.gpus.at(0).measured.link.pinned, 54e9, 2e9);
  EXPECT_TRUE(is_kept(tuning::Json::parse(profile_1()), tuning::Json::parse(to_json(profile))));
}

TEST(Stored, AJournalOfVersionOneOpensWhole) {
  const TemporaryFolder cache;
  setenv("XDG_CACHE_HOME", cache.path().c_str(), 1);
  tuning::Journal("a").add(0, {});
  write_file(std::filesystem::directory_iterator(cache.path() / "breakeven/tuning")->path(),
             journal_1());
  const tuning::Journal journal("a");
  unsetenv("XDG_CACHE_HOME");
  ASSERT_EQ(journal.earlier().size(), 2);
  const tuning::Outcome& first = journal.earlier()[0].second;
  EXPECT_EQ(first.record.dtype, DType::float32);
  EXPECT_EQ(first.record.scope, Scope::kernel);
  std::istringstream lines{std::string(journal_1())};
  tuning::Json line;
  lines >> line;
  EXPECT_TRUE(is_kept(line["outcome"], first));
}

}  // namespace
}  // namespace breakeven
