#include "core/cgroup.hpp"
#include "core/files.hpp"
#include "plan/estimates.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

/// A process in the group /job/step, in a tree of files that stands for /proc and /sys.
Cgroups groups_with(const TemporaryFolder& root, const std::string& membership,
                    const std::string& mount, const std::map<std::string, std::string>& files) {
  std::filesystem::create_directories(root.path() / "groups/job/step");
  write_file(root.path() / "cgroup", membership + ":/job/step\n");
  write_file(root.path() / "mountinfo",
             "30 20 0:25 / " + (root.path() / "groups").string() + " rw - " + mount + "\n");
  for (const auto& [name, text] : files) write_file(root.path() / "groups" / name, text);
  return Cgroups(root.path());
}

TEST(Cgroups, AnAncestorsLimitHoldsInVersionTwo) {
  const TemporaryFolder root;
  const Cgroups groups = groups_with(root, "0:", "cgroup2 cgroup2 rw",
                                     {{"job/cpu.max", "250000 100000"},
                                      {"job/step/cpu.max", "max 100000"},
                                      {"job/memory.max", "9000"},
                                      {"job/memory.stat", "file 5\nanon 1000\n"},
                                      {"job/step/memory.max", "max"}});
  EXPECT_EQ(groups.cores(), 3);
  EXPECT_EQ(groups.available_memory(), 8000);
}

TEST(Cgroups, VersionOneIsRead) {
  const TemporaryFolder root;
  const Cgroups groups = groups_with(root, "4:cpu,memory", "cgroup cgroup rw,cpu,memory",
                                     {{"cpu.cfs_quota_us", "-1"},
                                      {"job/step/cpu.cfs_quota_us", "200000"},
                                      {"job/step/cpu.cfs_period_us", "100000"},
                                      {"job/memory.limit_in_bytes", "7000"},
                                      {"job/memory.stat", "total_rss 500\n"}});
  EXPECT_EQ(groups.cores(), 2);
  EXPECT_EQ(groups.available_memory(), 6500);
}

TEST(Cards, TuringWithoutTensorCoresIsRatedSo) {
  GpuInfo gpu{.name = "NVIDIA GeForce GTX 1660",
              .capability_major = 7,
              .capability_minor = 5,
              .multiprocessors = 22};
  gpu.clock_hertz = 1.7e9;
  const Rates plain = estimate_rates(gpu);
  gpu.name = "Tesla T4";
  EXPECT_EQ(estimate_rates(gpu).int8, 4 * plain.int8);
}

}  // namespace
}  // namespace breakeven
