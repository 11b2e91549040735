// The six comparisons that people write by hand, each as it is usually done and as it should be.
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include <breakeven/files.hpp>
#include "core/files.hpp"
#include "core/shape.hpp"
#include "core/units.hpp"
#include "cpu/textbook.hpp"
#include "measure/comparison.hpp"
#include "measure/launches.hpp"
#include "measure/questions.hpp"
#include "measure/textbook.hpp"
#include "measure/verdicts.hpp"

namespace breakeven::measure {
namespace {

constexpr int64_t large_count = int64_t{1} << 28;

/// One experiment while it runs.
struct Bench {
  Lab& lab;
  const std::optional<Guest>& guest;
  double seconds;
  Section section;
  Stopwatch clock;

  double left() const { return greater(0.0, seconds - clock.seconds()); }

  Problem pose(Op op, const Dims& shape, DType dtype, std::optional<Fill> fill = std::nullopt) {
    Problem problem =
        Problem::random(op, fitted(lab, op, shape, dtype, section.notes), dtype, fill);
    problem.guest = guest;
    return problem;
  }

  void compare(const Problem& problem, double share) {
    add_comparison(lab, workload_of(lab, problem), problem.title(), share * left(), section);
  }
  void sweep(const Problem& problem) {
    find_break_evens(lab, sweep_for(lab, problem), section.groups.front().records,
                     lesser(left(), 8.0), section);
  }
};

void block_size(Bench& bench) {
  if (!bench.lab.gpu()) {
    bench.compare(bench.pose(Op::add, {1000}, DType::float32), 0.5);
    bench.section.speed_ups.clear();
    bench.section.notes.clear();
    bench.compare(bench.pose(Op::add, {1'000'000}, DType::float32), 1);
    bench.section.verdict =
        "Block sizes can be compared only on a GPU; this is for 1,000,000 values. " +
        bench.section.verdict;
    return;
  }
  std::vector<std::string> findings;
  for (const int64_t count : {int64_t{1000}, int64_t{1'000'000}, large_count}) {
    std::vector<TextbookLaunch> launches = {{128}, {256}, {512}, {1024}};
    if (count == large_count) launches.push_back({256, 1, 4});
    const Problem problem = bench.pose(Op::add, {count}, DType::float32);
    const Group& group = bench.section.groups.emplace_back(compare_launches(
        bench.lab, problem, launches, bench.left() / (count == large_count ? 1 : 4)));
    findings.push_back(fmt::format("or {} values, {}", format_count(problem.shape()[0]),
                                   textbook_verdict(group.records)));
  }
  bench.section.verdict = fmt::format("F{}.", fmt::join(findings, "; f"));
}

/// The share of the first entries on which NumPy's allclose would fail the textbook order of
/// summing.
double share_beyond_fixed_tolerance(const Problem& problem) {
  const Problem row = problem.block(1e-5, false);
  const Array blas = matmul(row.call.arrays[0], row.call.arrays[1], {.device = Location::host()});
  std::vector<float> loop(element_count(blas.shape()));
  cpu::run_textbook(Op::matmul, DType::float32,
                    {row.call.arrays[0].data, row.call.arrays[1].data, loop.data(), 1,
                     row.shape()[1], std::ssize(loop), row.call.arrays[1].strides[0]});
  const auto differs = [](float x, float y) {
    return std::abs(x - y) > 1e-8 + 1e-5 * std::abs(y) ? 1.0 : 0.0;
  };
  return std::inner_product(loop.begin(), loop.end(), blas.data<float>(), 0.0, std::plus(),
                            differs) /
         static_cast<double>(loop.size());
}

void float_product(Bench& bench) {
  const Problem problem = bench.pose(Op::matmul, {10000, 10000, 10000}, DType::float32);
  const double share = share_beyond_fixed_tolerance(problem);
  bench.compare(problem, 0.85);
  if (std::ranges::all_of(bench.section.groups[0].records, &std::string::empty, &Record::fault)) {
    bench.section.verdict += fmt::format(
        " The results agree within the error bound, though a fixed tolerance of 1e-5 would call "
        "{:.0f}% of the entries different.",
        100 * share);
  }
  bench.sweep(problem);
}

void frame_streams(Bench& bench) {
  const Problem problem = bench.pose(Op::add, {2160, 3840}, DType::int32, Fill{256});
  if (bench.lab.gpu())
    return compare_streams(bench.lab, problem, {.counts = {1, 10}, .shows_mistake = true},
                           bench.left(), bench.section);
  bench.compare(problem, 1);
  bench.section.verdict = "Streams can be compared only on a GPU. " + bench.section.verdict;
}

void four_hundred_times(Bench& bench) {
  Problem problem = bench.pose(Op::add, {large_count}, DType::int32, Fill{256});
  problem.launch = TextbookLaunch{1024};
  problem.has_unoptimised_loop = true;
  bench.compare(problem, 0.7);
  const std::vector<SpeedUp>& speed_ups = bench.section.speed_ups;
  if (bench.lab.gpu() && !speed_ups.empty()) {
    bench.section.verdict =
        fmt::format("The famous figure is {} here, but that is the {}. {}",
                    format_ratio(speed_ups[0].ratio), speed_ups[0].includes, bench.section.verdict);
  }
  bench.sweep(problem);
}

void timers(Bench& bench) {
  constexpr int64_t misfit_block = 384;
  Problem problem = bench.pose(Op::increment, {2014, 512}, DType::int32);
  const int64_t count = element_count(problem.shape());
  std::iota(problem.owned[0].data<int32_t>(), problem.owned[0].data<int32_t>() + count, 0);
  problem.launch = TextbookLaunch{512};
  Problem total = problem;
  total.call.op = Op::sum;
  Section& section = bench.section;
  section.groups.push_back({Group::Kind::variants, total.title(),
                            compare_variants(bench.lab, workload_of(bench.lab, total),
                                             0.3 * bench.left(), Detail::ceilings)});
  bench.compare(problem, 0.6);

  section.notes.push_back(
      fmt::format("Without a bounds check, blocks of {} would write {} values past the end.",
                  misfit_block, round_up(count, misfit_block) - count));
  if (!bench.lab.gpu()) return;

  const Workload workload = workload_of(bench.lab, problem);
  Stage stage(bench.lab, workload);
  Variant kernel = TextbookKernel(bench.lab, problem, problem.launch).variant();
  std::vector<Trial> trials;
  for (const auto& [name, scope] : {std::pair("stopwatch, no wait", Scope::launch),
                                    {"stopwatch and wait", Scope::resident},
                                    {"CUDA events", Scope::kernel}}) {
    kernel.name = name;
    trials.push_back(stage.trial(kernel, scope));
  }
  std::vector<Record> records = records_of(bench.lab, trials, bench.left());
  for (Record& record : records) {
    record.phases.compute = records[2].seconds.median;
    rate_against_ceiling(bench.lab, workload, kernel, record);
  }
  const auto time = [&](int i) { return format_seconds(records[i].seconds.median); };
  section.verdict = fmt::format(
      "The kernel takes {} by events; a stopwatch shows {} with a wait, and without one {}, which "
      "is only the launch.",
      time(2), time(1), time(0));
  section.groups.insert(section.groups.begin(),
                        {Group::Kind::timers, "Three timers on one kernel", std::move(records)});
}

void product_from_files(Bench& bench) {
  Problem problem = bench.pose(Op::matmul, {1024, 1024, 1024}, DType::int32);
  problem.launch = TextbookLaunch{256, 1, 0};
  bench.compare(problem, 0.6);

  const TemporaryFolder folder;
  const auto path = [&](const char* name) { return (folder.path() / name).string(); };
  save(path("matrix_A.txt"), problem.call.arrays[0]);
  save(path("matrix_B.txt"), problem.call.arrays[1]);
  std::vector<Array> read;
  const double reading =
      seconds_for([&] { read = {load(path("matrix_A.txt")), load(path("matrix_B.txt"))}; });
  const Array result =
      matmul(read[0], read[1], {.dtype = DType::int32, .device = Location::host()});
  const double writing = seconds_for([&] { save(path("result.txt"), result); });
  Section& section = bench.section;
  section.verdict += fmt::format(" Reading and writing the text files adds {} on either side.",
                                 format_seconds(reading + writing));
  if (bench.lab.gpu()) {
    const GpuInfo& gpu = bench.lab.report().machine.gpus[bench.lab.gpu()->gpu];
    section.notes.push_back(fmt::format(
        "The textbook kernel has one thread a row. The count of CUDA cores, {}, is no block size: "
        "a block holds at most {} threads.",
        gpu.cuda_cores ? format_count(*gpu.cuda_cores) : "unknown", gpu.max_threads_per_block));
  }
  bench.sweep(problem);
}

struct Experiment {
  const char* title;
  void (*run)(Bench&);
  std::array<double, 2> seconds;      ///< by default: without a GPU, and with one
  std::array<double, 2> gigabytes{};  ///< of its arrays, likewise
};

constexpr std::array<Experiment, experiment_count> classics{{
    {"Which block size is best?", block_size, {1, 5}, {0, 3.2}},
    {"A float product: how much faster, and are the results the same?",
     float_product,
     {28, 22},
     {1.2, 1.2}},
    {"Do streams help?", frame_streams, {1, 3}},
    {"Is the GPU 400 times faster?", four_hundred_times, {8, 22}, {3.2, 3.2}},
    {"Which timer tells the truth?", timers, {1, 3}},
    {"An integer product from files", product_from_files, {4, 8}},
}};

}  // namespace

Report experiments(const Setup& setup, int number, const std::optional<Guest>& guest) {
  if (number < 0 || number > experiment_count)
    throw ValueError(fmt::format("the experiments are numbered 1 to {}", experiment_count));
  const std::span chosen = number == 0 ? std::span<const Experiment>(classics)
                                       : std::span(classics).subspan(number - 1, 1);
  const auto total = [&](size_t first, bool has_gpu) {
    double seconds = 0;
    for (const Experiment& experiment : chosen.subspan(first))
      seconds += experiment.seconds[has_gpu ? 1 : 0];
    return seconds;
  };
  Lab lab(setup, total(0, false), total(0, true));
  Report report = lab.report();
  double bytes = 0;
  for (const Experiment& experiment : chosen)
    bytes += 1e9 * experiment.gigabytes[lab.gpu() ? 1 : 0];
  lab.expect_data(bytes);
  // Each has several variants, and none is timed in much under a second.
  lab.budget().expect(1.2 * static_cast<double>(chosen.size()),
                      "even the shortest run of the experiments");
  // Here, so that the first experiment does not pay for them all.
  lab.budget().begin("measuring the ceilings");
  lab.ceiling(false, &Rates::memory);
  lab.ceiling(lab.gpu().has_value(), &Rates::memory);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const bool has_gpu = lab.gpu().has_value();
    const auto place = static_cast<int>(&chosen[i] - classics.data()) + 1;
    Bench bench{lab,
                guest,
                lab.budget().left() * chosen[i].seconds[has_gpu ? 1 : 0] / total(i, has_gpu),
                {.experiment = place, .title = chosen[i].title}};
    lab.budget().begin(fmt::format("experiment {}", place));
    chosen[i].run(bench);
    lab.conclude(bench.section);
    report.sections.push_back(std::move(bench.section));
  }
  return report;
}

}  // namespace breakeven::measure
