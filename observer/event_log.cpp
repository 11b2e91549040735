#include "event_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>

namespace breakeven::observing {
namespace {

using Kind = Event::Kind;

struct Log {
  std::mutex mutex;
  std::vector<Event> events;
  std::string new_names;
  std::unordered_map<std::string, uint32_t> names;
  std::vector<double> seconds;  ///< by name
  double all_seconds = 0;

  std::mutex flushing;
  bool has_ended = false;
  pid_t process = getpid();
  // Plain descriptors, since a forked child would write a stream's buffer again.
  int event_file = -1;
  int name_file = -1;
  std::array<Kind, CUPTI_DRIVER_TRACE_CBID_SIZE> kinds{};
};

/// Never destroyed: CUDA calls back while the process ends.
Log& the_log() {
  static auto* const state = new Log;
  return *state;
}

std::optional<Kind> kind_of_call(std::string_view name) {
  const auto is = [&](auto... starts) { return (name.starts_with(starts) || ...); };
  if (is("cuDevicePrimaryCtxRetain", "cuCtxCreate", "cuModuleLoad", "cuLibraryLoad"))
    return Kind::start_up;
  // The second parameter of each is the size.
  if (is("cuMemAlloc_v2", "cuMemAllocManaged", "cuMemAllocHost_v2", "cuMemHostAlloc",
         "cuMemAllocAsync", "cuMemAllocFromPoolAsync", "cuMemHostRegister_v2", "cuMemAllocPitch_v2",
         "cuMemCreate"))
    return Kind::allocation;
  if (is("cuMemFree", "cuMemHostUnregister", "cuMemRelease")) return Kind::release;
  if (is("cuCtxSynchronize", "cuStreamSynchronize", "cuEventSynchronize")) return Kind::wait;
  if (is("cuMemcpyHtoD_v2", "cuMemcpyHtoDAsync_v2")) return Kind::upload_call;
  if (is("cuMemcpyDtoH_v2", "cuMemcpyDtoHAsync_v2")) return Kind::download_call;
  return std::nullopt;
}

/// Of 256 words that lie unevenly, so that no stride of the data hides from them.
uint64_t sample_of(const void* host, size_t bytes) {
  constexpr size_t words = 256;
  const auto* first = static_cast<const uint8_t*>(host);
  if (bytes <= 8 * words) return digest_of({first, bytes}, 0);
  uint64_t sum = 0;
  for (size_t i = 0, step = bytes / words; i < words; ++i)
    sum += digest_of({first + i * step + i * 7919 % (step - 7), 8}, i);
  return sum;
}

template <class Activity>
Event event_of(Kind kind, const Activity& activity) {
  return {.kind = kind,
          .start = static_cast<int64_t>(activity.start),
          .end = static_cast<int64_t>(activity.end),
          .stream = activity.streamId,
          .call = activity.correlationId};
}

void log_kernel(const CUpti_ActivityKernel10& kernel) {
  Event event = event_of(Kind::kernel, kernel);
  event.grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
  event.block = {kernel.blockX, kernel.blockY, kernel.blockZ};
  if (event.end <= event.start) return;
  Log& state = the_log();
  const std::scoped_lock lock(state.mutex);
  const auto [found, is_new] = state.names.try_emplace(
      kernel.name != nullptr ? kernel.name : "unnamed", state.seconds.size());
  if (is_new) {
    state.new_names += found->first + "\n";
    state.seconds.push_back(0);
  }
  event.name = found->second;
  state.seconds[event.name] += event.seconds();
  state.all_seconds += event.seconds();
  state.events.push_back(event);
}

void log_copy(const CUpti_ActivityMemcpy6& copy) {
  Event event = event_of(Kind::device_copy, copy);
  if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ||
      copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOA)
    event.kind = Kind::upload;
  if (copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH ||
      copy.copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_ATOH)
    event.kind = Kind::download;
  event.bytes = static_cast<int64_t>(copy.bytes);
  event.is_pageable = copy.srcKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                      copy.dstKind == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE;
  log(event);
}

void give_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *bytes = size_t{4} << 20;
  *buffer = static_cast<uint8_t*>(std::malloc(*bytes));
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                 size_t filled) {
  for (CUpti_Activity* record = nullptr;
       BE_CUPTI(cuptiActivityGetNextRecord)(buffer, filled, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      log_kernel(*reinterpret_cast<CUpti_ActivityKernel10*>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
      log_copy(*reinterpret_cast<CUpti_ActivityMemcpy6*>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET)
      log(event_of(Kind::device_copy, *reinterpret_cast<CUpti_ActivityMemset4*>(record)));
  }
  std::free(buffer);
}

/// Returns whether the log goes on.
bool flush(bool is_last) {
  Log& state = the_log();
  if (getpid() != state.process) return false;
  const std::scoped_lock only_one(state.flushing);
  if (state.has_ended) return false;
  state.has_ended = is_last;
  BE_CUPTI(cuptiActivityFlushAll)(is_last ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  if (is_last) log({.kind = Kind::exit, .start = now(), .end = now()});
  std::vector<Event> events;
  std::string names;
  {
    const std::scoped_lock lock(state.mutex);
    events.swap(state.events);
    names.swap(state.new_names);
  }
  const auto writes = [](int file, const auto& values) {
    const auto bytes = std::as_bytes(std::span(values));
    return write(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  };
  // After a short write the log has no exit, and so counts as incomplete.
  if (!writes(state.name_file, names) || !writes(state.event_file, events)) state.has_ended = true;
  return !state.has_ended;
}

/// A process may end without its exit handlers, as Python's workers do.
void flush_often() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // the program's signals are not for this thread
  std::thread([] {
    while (flush(false)) std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }).detach();
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

void log(const Event& event) {
  const std::scoped_lock lock(the_log().mutex);
  the_log().events.push_back(event);
}

double share_so_far(const std::string& entry) {
  Log& state = the_log();
  const std::scoped_lock lock(state.mutex);
  const auto found = state.names.find(entry);
  return found == state.names.end() ? 0 : state.seconds[found->second] / state.all_seconds;
}

void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.callbackSite == CUPTI_API_ENTER) {
    *call.correlationData = now();
    return;
  }
  if (*static_cast<const CUresult*>(call.functionReturnValue) != CUDA_SUCCESS) return;
  Event event{.kind = the_log().kinds.at(id),
              .start = static_cast<int64_t>(*call.correlationData),
              .end = now(),
              .call = call.correlationId};
  const auto copies = [&](const void* host, size_t bytes, bool is_there) {
    event.host = reinterpret_cast<uintptr_t>(host);
    event.bytes = static_cast<int64_t>(bytes);
    if (is_there) event.sample = sample_of(host, bytes);
  };
  const std::string_view name = call.functionName;
  if (event.kind == Kind::upload_call) {
    const auto& given = *static_cast<const cuMemcpyHtoD_v2_params*>(call.functionParams);
    // CUDA takes any of its own pointers here, and not all of those can be read.
    CUmemorytype type = CU_MEMORYTYPE_DEVICE;
    const bool is_readable = BE_CUDA(cuPointerGetAttribute)(
                                 &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 reinterpret_cast<CUdeviceptr>(given.srcHost)) != CUDA_SUCCESS ||
                             type == CU_MEMORYTYPE_HOST;
    copies(given.srcHost, given.ByteCount, is_readable);
  } else if (event.kind == Kind::download_call) {
    const auto& given = *static_cast<const cuMemcpyDtoH_v2_params*>(call.functionParams);
    copies(given.dstHost, given.ByteCount, false);
  } else if (event.kind == Kind::allocation && !name.starts_with("cuMemAllocPitch")) {
    event.bytes = static_cast<int64_t>(
        static_cast<const cuMemAlloc_v2_params*>(call.functionParams)->bytesize);
  }
  log(event);
}

CUptiResult start_log(const std::filesystem::path& folder, CUpti_SubscriberHandle subscriber,
                      bool times_calls) {
  Log& state = the_log();
  constexpr int mode = O_WRONLY | O_CREAT | O_CLOEXEC;
  state.event_file = open((folder / "events").c_str(), mode, 0600);
  state.name_file = open((folder / "names").c_str(), mode, 0600);
  for (uint32_t id = 1; id < state.kinds.size() && times_calls; ++id) {
    const char* name = nullptr;
    if (BE_CUPTI(cuptiGetCallbackName)(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS)
      continue;
    if (const auto kind = kind_of_call(name)) {
      state.kinds[id] = *kind;
      BE_CUPTI(cuptiEnableCallback)(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
    }
  }
  CUptiResult status =
      BE_CUPTI(cuptiActivityRegisterTimestampCallback)([] { return static_cast<uint64_t>(now()); });
  if (status == CUPTI_SUCCESS)
    status = BE_CUPTI(cuptiActivityRegisterCallbacks)(give_buffer, take_buffer);
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_MEMSET}) {
    if (status == CUPTI_SUCCESS && (times_calls || kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL))
      status = BE_CUPTI(cuptiActivityEnable)(kind);
  }
  if (status != CUPTI_SUCCESS) return status;
  std::atexit([] { flush(true); });
  flush_often();
  return status;
}

}  // namespace breakeven::observing
