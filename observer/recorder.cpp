#include "recorder.hpp"

#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>

#include "event_log.hpp"
#include "observe/symbols.hpp"
#include "snapshot.hpp"

namespace breakeven::observing {
namespace {

/// Until this is spent every kernel is recorded, and then only those that are seen to matter.
constexpr double free_seconds = 5;
constexpr double most_seconds = 20;
constexpr double mattering_share = 0.05;
constexpr int most_recordings_each = 4;

struct History {
  size_t number = 0;
  bool is_wanted = true;
  int64_t launches = 0;
  int recordings = 0;
  double threads = 0;  ///< of the last recording
  double seconds = 0;  ///< that it took
};

struct Recorder {
  Request request;
  std::filesystem::path folder;
  std::atomic<bool> has_textures = false;

  std::mutex code_mutex;
  std::map<std::string, std::shared_ptr<const std::string>, std::less<>>
      cubins;  ///< the latest, by entry

  std::mutex mutex;
  std::map<std::string, History, std::less<>> kernels;
  bool is_busy = false;
  double spent = 0;
};
Recorder* recorder = nullptr;

/// A launch, whichever function made it.
struct Launch {
  CUfunction function;
  CUlaunchConfig config;
  void** arguments;
  void** extra;
  bool is_joint;  ///< its blocks work together
};

Launch launch_of(const CUpti_CallbackData& call) {
  const std::string_view name = call.functionName;
  Launch launch{};
  if (name.starts_with("cuLaunchKernelEx")) {
    const auto& given = *static_cast<const cuLaunchKernelEx_params*>(call.functionParams);
    launch = {given.f, *given.config, given.kernelParams, given.extra, false};
    for (const CUlaunchAttribute& each : std::span(launch.config.attrs, launch.config.numAttrs)) {
      const auto& [x, y, z] = each.value.clusterDim;
      launch.is_joint |=
          (each.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE && each.value.cooperative != 0) ||
          (each.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && x * y * z > 1);
    }
  } else {
    // A cooperative launch has the same parameters but the last.
    const auto& given = *static_cast<const cuLaunchKernel_params*>(call.functionParams);
    const bool is_cooperative = name.starts_with("cuLaunchCooperative");
    launch = {given.f,
              {given.gridDimX, given.gridDimY, given.gridDimZ, given.blockDimX, given.blockDimY,
               given.blockDimZ, given.sharedMemBytes, given.hStream},
              given.kernelParams,
              is_cooperative ? nullptr : given.extra,
              is_cooperative};
  }
  if (launch.config.hStream == nullptr && name.ends_with("_ptsz"))
    launch.config.hStream = CU_STREAM_PER_THREAD;
  // The runtime passes a kernel that belongs to no context.
  if (CUfunction own = nullptr;
      BE_CUDA(cuKernelGetFunction)(&own, reinterpret_cast<CUkernel>(launch.function)) ==
      CUDA_SUCCESS)
    launch.function = own;
  return launch;
}

/// It gives up, since the work there may itself be waiting for the program to go on.
void wait_for(CUstream stream) {
  const int64_t end = now() + static_cast<int64_t>(most_seconds * 1e9);
  CUresult status = CUDA_SUCCESS;
  while ((status = BE_CUDA(cuStreamQuery)(stream)) == CUDA_ERROR_NOT_READY && now() < end)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  if (status == CUDA_ERROR_NOT_READY) throw Unrecordable("its stream was busy for over 20 s");
  if (status != CUDA_SUCCESS) throw Unrecordable("it, or the work before it, fails in the program");
}

std::vector<std::vector<uint8_t>> arguments_of(const Launch& launch) {
  const uint8_t* packed = nullptr;
  for (void** key = launch.extra; key != nullptr && *key != CU_LAUNCH_PARAM_END; key += 2) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): CUDA's keys are such
    if (*key == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = static_cast<const uint8_t*>(key[1]);
  }
  std::vector<std::vector<uint8_t>> arguments;
  size_t offset = 0;
  size_t bytes = 0;
  while (BE_CUDA(cuFuncGetParamInfo)(launch.function, arguments.size(), &offset, &bytes) ==
         CUDA_SUCCESS) {
    if (packed == nullptr && launch.arguments == nullptr)
      throw Unrecordable("it is given no arguments");
    const auto* first = packed != nullptr
                            ? packed + offset
                            : static_cast<const uint8_t*>(launch.arguments[arguments.size()]);
    arguments.emplace_back(first, first + bytes);
  }
  return arguments;
}

/// Writes the cubin, and adds its variables to the regions.
void add_code(const Launch& launch, Recording& recording) {
  BE_CUDA(cuFuncLoad)(launch.function);
  std::shared_ptr<const std::string> cubin;
  {
    const std::scoped_lock lock(recorder->code_mutex);
    cubin = recorder->cubins[recording.entry];
  }
  if (!cubin) throw Unrecordable("the driver does not show its code");
  if (!(std::ofstream(recording.cubin, std::ios::binary) << *cubin << std::flush))
    throw Unrecordable("its code could not be written");
  CUmodule module = nullptr;
  BE_CUDA(cuFuncGetModule)(&module, launch.function);
  for (const auto& [name, kind] : symbols_of(*cubin)) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    if (kind != Symbol::Kind::function &&
        BE_CUDA(cuModuleGetGlobal)(&address, &bytes, module, std::string(name).c_str()) ==
            CUDA_SUCCESS) {
      recording.regions.push_back({address, static_cast<int64_t>(bytes), std::string(name),
                                   kind == Symbol::Kind::constant});
    }
  }
}

/// A later launch replaces the first where it is much larger, or may have more telling data.
bool is_due(const History& kernel, const std::string& entry, double threads) {
  if (kernel.recordings > 0) {
    const bool is_cheap = kernel.seconds < 0.2 && recorder->spent < free_seconds;
    return kernel.recordings < most_recordings_each && recorder->spent < most_seconds &&
           (threads >= 2 * kernel.threads || (is_cheap && threads >= kernel.threads &&
                                              (kernel.launches == 4 || kernel.launches == 32)));
  }
  return !recorder->request.kernel.empty() || recorder->spent < free_seconds ||
         (recorder->spent < most_seconds && share_so_far(entry) >= mattering_share);
}

/// From before a launch until after it.
class Take {
 public:
  Take(const Launch& launch, const std::string& entry, History& history)
      : history_(history), stream_(launch.config.hStream), snapshot_(recording_, stream_) {
    const CUlaunchConfig& config = launch.config;
    recording_ = {.entry = entry,
                  .number = history.launches,
                  .grid = {config.gridDimX, config.gridDimY, config.gridDimZ},
                  .block = {config.blockDimX, config.blockDimY, config.blockDimZ},
                  .shared_bytes = config.sharedMemBytes,
                  .store = recorder->request.store,
                  .cubin = path(".cubin"),
                  .has_textures = recorder->has_textures};
    step([&] {
      if (launch.is_joint) throw Unrecordable("its blocks cooperate, or form clusters");
      add_code(launch, recording_);
      recording_.arguments = arguments_of(launch);
      snapshot_.find_regions();
      snapshot_.store();
    });
  }

  void finish(CUresult status) {
    if (status != CUDA_SUCCESS) recording_.problem = "the program's own launch fails";
    step([&] { snapshot_.digest_results(); });
    if (recording_.problem.empty() || !std::filesystem::exists(path(".launch"))) {
      std::ofstream(path(".part"))
          << nlohmann::json(recording_)
                 .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      std::error_code ignored;
      std::filesystem::rename(path(".part"), path(".launch"), ignored);
    }
    const std::scoped_lock lock(recorder->mutex);
    history_.seconds = seconds_;
    recorder->spent += seconds_;
    recorder->is_busy = false;
  }

 private:
  std::string path(const char* extension) const {
    return recorder->folder / (std::to_string(history_.number) + extension);
  }

  void step(const auto& work) {
    if (!recording_.problem.empty()) return;
    // Otherwise waiting would spoil a graph that another thread is capturing.
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    BE_CUDA(cuThreadExchangeStreamCaptureMode)(&mode);
    Event event{.kind = Event::Kind::recording};
    try {
      wait_for(stream_);
      event.start = now();
      work();
    } catch (const std::exception& error) {
      recording_.problem = error.what();
    }
    BE_CUDA(cuThreadExchangeStreamCaptureMode)(&mode);
    if (event.start == 0) return;
    event.end = now();
    seconds_ += event.seconds();
    log(event);
  }

  History& history_;
  CUstream stream_;
  Recording recording_;
  Snapshot snapshot_;
  double seconds_ = 0;
};

History* history_if_due(const Launch& launch, const std::string& entry) {
  const CUlaunchConfig& config = launch.config;
  const double threads = static_cast<double>(config.gridDimX) * config.gridDimY * config.gridDimZ *
                         config.blockDimX * config.blockDimY * config.blockDimZ;
  const std::scoped_lock lock(recorder->mutex);
  const auto [found, is_new] =
      recorder->kernels.try_emplace(entry, History{recorder->kernels.size()});
  History& kernel = found->second;
  const std::string& wanted = recorder->request.kernel;
  if (is_new) kernel.is_wanted = wanted.empty() || Signature::of(entry).answers_to(wanted);
  ++kernel.launches;
  if (!kernel.is_wanted || recorder->is_busy || !is_due(kernel, entry, threads)) return nullptr;
  CUstreamCaptureStatus capture{};
  if (BE_CUDA(cuStreamIsCapturing)(config.hStream, &capture) != CUDA_SUCCESS ||
      capture != CU_STREAM_CAPTURE_STATUS_NONE)
    return nullptr;
  recorder->is_busy = true;
  ++kernel.recordings;
  kernel.threads = threads;
  return &kernel;
}

}  // namespace

void start_recorder(const Request& request, const std::filesystem::path& folder,
                    CUpti_SubscriberHandle subscriber) {
  recorder = new Recorder{request, folder};
  BE_CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                                CUPTI_CBID_RESOURCE_MODULE_LOADED);
  for (const auto id :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuTexObjectCreate, CUPTI_DRIVER_TRACE_CBID_cuSurfObjectCreate})
    BE_CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
}

void on_module(const CUpti_ModuleResourceData& module) {
  if (module.pCubin == nullptr) return;
  const auto cubin = std::make_shared<const std::string>(module.pCubin, module.cubinSize);
  const std::scoped_lock lock(recorder->code_mutex);
  for (const auto& [name, kind] : symbols_of(*cubin)) {
    if (kind == Symbol::Kind::function) recorder->cubins[std::string(name)] = cubin;
  }
}

void on_launch(const CUpti_CallbackData& call) {
  thread_local Take* take = nullptr;
  if (!std::string_view(call.functionName).starts_with("cuLaunch")) {
    recorder->has_textures = true;
  } else if (call.callbackSite == CUPTI_API_ENTER) {
    const Launch launch = launch_of(call);
    const char* entry = nullptr;
    if (BE_CUDA(cuFuncGetName)(&entry, launch.function) != CUDA_SUCCESS) return;
    if (History* history = history_if_due(launch, entry)) take = new Take(launch, entry, *history);
  } else if (const std::unique_ptr<Take> open{std::exchange(take, nullptr)}) {
    open->finish(*static_cast<const CUresult*>(call.functionReturnValue));
  }
}

}  // namespace breakeven::observing
