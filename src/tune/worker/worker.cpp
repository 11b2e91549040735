#include "tune/worker/worker.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include <numeric>

#include <unistd.h>
#include "core/shape.hpp"
#include "measure/comparison.hpp"
#include "measure/questions.hpp"
#include "tune/replay/replayer.hpp"
#include "tune/worker/messages.hpp"
#include "tune/worker/user_job.hpp"

namespace breakeven::tuning {
namespace {

using measure::Stage;
using measure::Trial;
using measure::Workload;

constexpr int channel = 3;

void send(const Json& message) {
  static FILE* const out = fdopen(channel, "w");
  std::fputs(as_line(message).c_str(), out);
  std::fflush(out);
}

void watch(double seconds) { send({{"watch", seconds}}); }

/// The buffers for settings that need the same lengths.
struct Bench {
  Bench(measure::Lab& lab, Workload given, int alignment)
      : work(std::move(given)),
        plain(lab, work),
        guarded(lab, work, [&lab, alignment](const View& like) {
          return lab.instruments().allocate_guarded(byte_count(like),
                                                    greater(alignment, size_of(like.dtype)));
        }) {}

  Workload work;
  Stage plain;
  Stage guarded;  ///< each buffer ends where mapped memory does
};

class Worker {
 public:
  explicit Worker(const Json& request)
      : addresses_(request.value("addresses", std::vector<cuda::Addresses>())),
        lab_({request["gpu"] < 0 ? Location::host() : Location::on_gpu(request["gpu"]),
              request["profile"], std::nullopt, [this](const std::string&, double) { beat(); }},
             1e9) {}

  Json answer(const Json& request) {
    if (request.contains("replay")) return replay(request);
    const std::string task = request["task"];
    if (task == "plan") {
      job_.emplace(request["plan"].get<Plan>(), lab_, watch);
      return {};
    }
    if (task == "load") return lab_.gpu() ? lab_.instruments().lost_share() : 0;
    if (task == "differences")
      return job_->differences(answers_.at(request["found"]), answers_.at(request["known"]));
    if (task == "race") return race(request["settings"], request["seconds"]);
    const Setting setting = request["setting"];
    if (task == "reference") return count_unwritten(job_->reference(setting));
    if (task == "try") return attempt(setting, request["best"], request["is_new_answer"]);
    benches_.clear();
    Section section;
    if (task == "sweep") {
      measure::find_break_evens(lab_, sweep(setting, request["is_guarded"]), compared_,
                                request["seconds"], section);
    } else {
      if (request.contains("answer")) job_->adopt_reference(answers_.at(request["answer"]));
      if (lab_.gpu()) facts(*job_, setting);
      measure::add_comparison(lab_, job_->workload(setting), request["title"], request["seconds"],
                              section);
      compared_ = section.groups[0].records;
    }
    return section;
  }

 private:
  Json replay(const Json& request) {
    lab_.require_gpu();
    if (!replayer_) {
      replay_device_ = cuda::open_replay_device(lab_.gpu()->gpu, lab_.instruments(), addresses_);
      replayer_.emplace(*replay_device_, watch);
    }
    Json answer = replayer_->answer(request);
    const auto rate = [&](Json& given) {
      Record record = given;
      record.phases.compute = record.seconds.median;
      measure::rate_against_ceiling(lab_, {}, {}, record);
      given.update(Json(record));
    };
    if (request["replay"] == "attempt") rate(answer);
    if (request["replay"] == "race") std::ranges::for_each(answer, rate);
    return answer;
  }

  /// Between runs that have already been seen to end in time.
  void beat() {
    if (!job_ || last_beat_.seconds() < 0.1) return;
    last_beat_ = {};
    watch(2 * greater(job_->plan().cpu_timeout, job_->plan().kernel_timeout) + 30);
  }

  cuda::KernelFacts facts(const UserJob& job, const Setting& setting) {
    return lab_.instruments().facts(lab_.instruments().load_kernel(setting.cubin, setting.entry),
                                    Binding(job.plan().sizes, setting).geometry);
  }

  Bench& bench_for(const Setting& setting) {
    const Binding binding(job_->plan().sizes, setting);
    std::vector<int64_t> key = {setting.alignment};
    for (const Argument& each : job_->plan().arguments)
      key.push_back(each.is_buffer ? binding.count_of(each) : 0);
    if (!benches_.contains(key))
      benches_.try_emplace(key, lab_, job_->workload(setting), setting.alignment);
    return benches_.at(key);
  }

  /// A trial of the kernel alone, whose record says how it is launched.
  Trial trial_of(const Setting& setting, Stage& stage) {
    Trial trial = stage.trial(job_->kernel_variant(setting), Scope::kernel);
    const cuda::KernelFacts found = facts(*job_, setting);
    trial.record.launch = {setting.block,
                           Binding(job_->plan().sizes, setting).geometry.grid,
                           0,
                           setting.parameters,
                           found.registers,
                           found.shared_bytes,
                           found.occupancy};
    trial.record.is_refused = !found.problem.empty();
    trial.record.fault = found.problem;
    trial.check = nullptr;
    return trial;
  }

  void judge(const Outputs& outputs, bool is_new_answer, Outcome& outcome, const Setting& setting) {
    constexpr size_t most_answers = 32;
    outcome.unwritten = count_unwritten(outputs);
    outcome.is_trivial = is_trivial(outputs);
    if (job_->plan().has_reference()) {
      outcome.record.fault = job_->differences(outputs, job_->reference(setting));
      return;
    }
    for (size_t i = 0; i < answers_.size() && !is_new_answer && outcome.answer < 0; ++i) {
      if (job_->differences(outputs, answers_[i]).empty()) outcome.answer = static_cast<int>(i);
    }
    const bool has_room = answers_.size() < most_answers &&
                          outcome.record.bytes < static_cast<double>(available_host_memory()) / 4;
    if (outcome.answer >= 0 || !(has_room || is_new_answer)) return;
    outcome.answer = static_cast<int>(answers_.size());
    answers_.push_back(outputs);
  }

  /// Checks a setting between guard pages, and times it roughly.
  Outcome attempt(const Setting& setting, double best_seconds, bool is_new_answer) {
    if (benches_.size() > 2) benches_.clear();
    Bench& bench = bench_for(setting);
    Trial checked = trial_of(setting, bench.guarded);
    Outcome outcome{checked.record};
    if (outcome.record.is_refused) return outcome;
    checked.poison();
    checked.prepare(true);
    watch(job_->plan().kernel_timeout);
    const double seconds = checked.run().seconds;
    watch(0);
    bench.guarded.move(Scope::ordinary, false, true);
    judge(outputs_of(job_->plan(), bench.guarded.arrays(Scope::ordinary)), is_new_answer, outcome,
          setting);
    if (!outcome.record.fault.empty()) return outcome;

    outcome.record.seconds = measure::estimate(std::vector{seconds});
    // One run tells enough of a long kernel, unless it is the first and so finds the GPU cold.
    if (seconds < 2e-3 || (best_seconds == 0 && seconds < 0.2)) {
      std::vector<Trial> trials = {trial_of(setting, bench.plain)};
      outcome.record = measure::records_of(lab_, trials, 0.004)[0];
    }
    finish(outcome.record, bench);
    return outcome;
  }

  void finish(Record& record, const Bench& bench) {
    record.verified = true;
    record.phases.compute = record.seconds.median;
    measure::rate_against_ceiling(lab_, bench.work, {}, record);
  }

  std::vector<Record> race(const std::vector<Setting>& settings, double seconds) {
    std::vector<Trial> trials;
    trials.reserve(settings.size());
    for (const Setting& setting : settings)
      trials.push_back(trial_of(setting, bench_for(setting).plain));
    std::vector<Record> records = measure::records_of(lab_, trials, seconds, true);
    for (size_t i = 0; i < records.size(); ++i) finish(records[i], bench_for(settings[i]));
    return records;
  }

  /// Scales all the sizes together, on random data.
  measure::Sweep sweep(const Setting& setting, bool is_guarded) {
    const int64_t own = job_->plan().sizes[0].second;
    const int64_t quantum = is_guarded ? 1 : std::lcm(setting.block[0], setting.block[1]);
    const auto plan_at = [=, this](int64_t size) {
      Plan plan = job_->plan();
      plan.folder.clear();
      for (auto& [name, value] : plan.sizes)
        value = round_up(greater<int64_t>(1, static_cast<int64_t>(Int128{value} * size / own)),
                         quantum);
      for (Argument& each : plan.arguments) {
        each.data_file = each.expected_file = "";
        each.given_count = 0;
      }
      return plan;
    };
    const auto bytes_at = [&](int64_t size) {
      const Plan plan = plan_at(size);
      int64_t bytes = 0;
      for (const Argument& each : plan.arguments)
        bytes +=
            each.is_buffer ? Binding(plan.sizes, setting).count_of(each) * size_of(each.dtype) : 0;
      return bytes;
    };
    const bool is_linear = bytes_at(2048 * quantum) < 3 * bytes_at(1024 * quantum);
    measure::Sweep range{round_up(is_linear ? 256 : 16, quantum), 0, is_linear ? 4 : 2,
                         "for " + job_->plan().sizes[0].first};
    const int64_t room = lesser(lab_.room(), gibibyte);
    for (int64_t size = range.first; size < 1 << 28 && bytes_at(size) <= room; size *= range.factor)
      range.last = size;
    range.workload_at = [=, this](int64_t size) {
      Workload work = swept_.emplace(plan_at(size), lab_, watch).workload(setting);
      if (lab_.gpu()) facts(*swept_, setting);
      return work;
    };
    return range;
  }

  measure::Stopwatch last_beat_;
  std::optional<UserJob> job_;
  std::optional<UserJob> swept_;
  std::vector<cuda::Addresses> addresses_;
  measure::Lab lab_;
  std::unique_ptr<cuda::ReplayDevice> replay_device_;
  std::optional<Replayer> replayer_;
  std::map<std::vector<int64_t>, Bench> benches_;
  std::vector<Outputs> answers_;
  std::vector<Record> compared_;
};

Json failure(const char* kind, const char* message) { return {{"error", message}, {"kind", kind}}; }

}  // namespace

int serve() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  FILE* in = fdopen(dup(channel), "r");
  if (in == nullptr) {
    std::fputs("breakeven-worker is started by breakeven, to run a kernel apart from it\n", stderr);
    return 2;
  }
  std::optional<Worker> worker;
  char* line = nullptr;
  for (size_t capacity = 0; getline(&line, &capacity, in) > 0;) {
    try {
      const Json request = Json::parse(line);
      if (!worker) worker.emplace(request);
      send({{"answer", request.contains("gpu") ? Json() : worker->answer(request)}});
    } catch (const DeviceError& error) {
      send(failure("device", error.what()));
    } catch (const MemoryError& error) {
      send(failure("memory", error.what()));
    } catch (const Error& error) {
      send(failure("value", error.what()));
    }
  }
  // The user's code may have left anything behind for destructors to trip over.
  std::_Exit(0);
}

}  // namespace breakeven::tuning
