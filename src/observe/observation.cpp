#include "observe/observation.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <breakeven/errors.hpp>
#include <map>
#include <set>
#include <thread>

#include "core/files.hpp"
#include "core/process.hpp"
#include "core/settings.hpp"
#include "core/text.hpp"
#include "cuda/requirements.hpp"

namespace breakeven::observing {
namespace {

namespace fs = std::filesystem;

constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";

void read_process(const fs::path& folder, uint32_t process,
                  std::map<std::string, uint32_t>& numbers, Observation& observation) {
  if (fs::exists(folder / "problem"))
    throw DeviceError("the program cannot be observed: " + read_file(folder / "problem"));
  if (!fs::exists(folder / "names")) return;
  const std::string bytes = read_file(folder / "events");
  const std::string lines = read_file(folder / "names");
  std::vector<uint32_t> renamed;
  for (const std::string_view name : split(lines, "\n")) {
    const auto [found, is_new] = numbers.try_emplace(std::string(name), numbers.size());
    if (is_new) observation.names.emplace_back(name);
    renamed.push_back(found->second);
  }
  bool has_exit = false;
  bool has_work = false;
  for (size_t at = 0; at + sizeof(Event) <= bytes.size(); at += sizeof(Event)) {
    Event event;
    std::memcpy(&event, &bytes[at], sizeof event);
    if (event.kind == Event::Kind::kernel) event.name = renamed.at(event.name);
    event.process = process;
    has_exit |= event.kind == Event::Kind::exit;
    has_work |= event.kind != Event::Kind::start_up;
    if (event.end > event.start && event.start > 0) observation.events.push_back(event);
  }
  observation.is_complete &= has_exit || !has_work;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    if (file.extension() == ".launch")
      observation.recordings.push_back(nlohmann::json::parse(read_file(file)));
  }
}

}  // namespace

double Observation::seconds() const {
  double total = 1e-9 * static_cast<double>(end - start);
  for (const Event& event : events)
    total -= event.kind == Event::Kind::recording ? event.seconds() : 0;
  return total;
}

std::vector<KernelTotal> Observation::kernels() const {
  std::vector<KernelTotal> totals;
  totals.reserve(names.size());
  for (const std::string& name : names)
    totals.push_back({name, static_cast<uint32_t>(totals.size())});
  double all = 0;
  for (const Event& event : events) {
    if (event.kind != Event::Kind::kernel) continue;
    ++totals[event.name].launches;
    totals[event.name].seconds += event.seconds();
    all += event.seconds();
  }
  std::erase_if(totals, [](const KernelTotal& total) { return total.launches == 0; });
  for (KernelTotal& total : totals) total.share = total.seconds / all;
  std::ranges::stable_sort(totals, std::greater(), &KernelTotal::seconds);
  return totals;
}

std::vector<std::string> Observation::notes() const {
  std::vector<std::string> found;
  if (!failure.empty()) found.push_back(fmt::format("The program failed: {}.", failure));
  if (!is_complete)
    found.emplace_back(
        "A process did not exit in the usual way, so its last 0.1 s may be missing.");
  return found;
}

std::string find_cupti() {
  if (const char* other = std::getenv(injection_variable)) {
    throw DeviceError(
        fmt::format("another profiler is attached, and CUPTI serves only one: {} is {}",
                    injection_variable, other));
  }
  const link_map* library = nullptr;
  dlinfo(cuda::open_toolkit_library("CUPTI 13", "libcupti.so.13"), RTLD_DI_LINKMAP,
         static_cast<void*>(&library));
  return fs::absolute(library->l_name);
}

void read_observation(const fs::path& folder, Observation& observation) {
  std::map<std::string, uint32_t> numbers;
  uint32_t process = 0;
  for (const fs::path& each : std::set<fs::path>(fs::directory_iterator(folder), {}))
    read_process(each, process++, numbers, observation);
  std::ranges::stable_sort(observation.events, {}, &Event::start);
}

Observation observe(const std::vector<std::string>& words, const Request& request,
                    const Setup& setup) {
  const auto poll = [&] {
    if (setup.progress) setup.progress("", 0);
  };
  fs::create_directories(request.folder);
  fs::create_directories(request.store);
  const std::vector<std::string> settings = {
      fmt::format("{}={}", injection_variable,
                  (install_folder() / "lib/libbreakeven-observer.so").string()),
      fmt::format("{}={}", request_variable, nlohmann::json(request).dump())};
  Observation observation{.start = now()};
  try {
    Process program(words, Process::Channel::none, settings);
    for (; !program.has_ended(); poll()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    observation.end = now();
    observation.failure = program.failure().value_or("");
  } catch (const std::system_error& error) {
    throw ValueError(error.what());
  }
  poll();
  read_observation(request.folder, observation);
  return observation;
}

}  // namespace breakeven::observing
