// Where CUDA enters, as it starts in a process that has CUDA_INJECTION64_PATH.
#include <unistd.h>

#include <fstream>
#include <utility>

#include "event_log.hpp"
#include "recorder.hpp"

namespace breakeven::observing {
namespace {

bool records = false;
int64_t started = 0;

void on_callback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                 const void* data) try {
  if (domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    records ? on_launch(call) : on_call(id, call);
  } else if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    const auto& resource = *static_cast<const CUpti_ResourceData*>(data);
    on_module(*static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor));
  } else {
    log({.kind = Event::Kind::start_up, .start = started, .end = now()});
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the program must not notice
}

/// Returns what went wrong, or "".
std::string observe(const Request& request, const std::filesystem::path& folder) {
  driver_library = dlopen("libcuda.so.1", RTLD_LAZY);
  // Two copies of CUPTI would fight over the driver, and PyTorch brings its own.
  cupti_library = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_NOLOAD);
  if (cupti_library == nullptr) cupti_library = dlopen(request.cupti.c_str(), RTLD_LAZY);
  if (cupti_library == nullptr || driver_library == nullptr) return dlerror();

  records = request.records;
  CUpti_SubscriberHandle subscriber = nullptr;
  CUptiResult status = BE_CUPTI(cuptiSubscribe)(&subscriber, on_callback, nullptr);
  if (status == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return "another profiler is attached to it, and CUPTI serves only one";
  if (status == CUPTI_SUCCESS) status = start_log(folder, subscriber, !records);
  if (status != CUPTI_SUCCESS) {
    const char* name = "an unknown error";
    BE_CUPTI(cuptiGetResultString)(status, &name);
    return std::string("CUPTI reports ") + name;
  }
  if (records) start_recorder(request, folder, subscriber);
  BE_CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  started = now();
  return "";
}

}  // namespace
}  // namespace breakeven::observing

// NOLINTNEXTLINE(readability-identifier-naming): CUDA looks for this name
extern "C" [[gnu::visibility("default")]] int InitializeInjection() try {
  using namespace breakeven::observing;
  static bool was_called = false;
  const char* setting = std::getenv(request_variable);
  if (setting == nullptr || std::exchange(was_called, true)) return 1;
  const Request request = nlohmann::json::parse(setting);
  const auto folder = std::filesystem::path(request.folder) /
                      (std::to_string(now()) + "-" + std::to_string(getpid()));
  std::filesystem::create_directory(folder);
  if (const std::string problem = observe(request, folder); !problem.empty())
    std::ofstream(folder / "problem") << problem;
  return 1;
} catch (const std::exception&) {
  return 1;  // the folder has gone: this process has outlived the question
}
