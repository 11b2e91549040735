#include "core/stack.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <exception>

#include "core/host_memory.hpp"

namespace breakeven {
namespace {

constexpr int64_t ample_bytes = 768 * kibibyte;

uintptr_t lowest_address() {
  // The main thread's stack grows, and asking for its end would read a file.
  pthread_attr_t attributes;
  if (syscall(SYS_gettid) == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0)
    return 0;
  void* lowest = nullptr;
  size_t bytes = 0;
  pthread_attr_getstack(&attributes, &lowest, &bytes);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest);
}

struct Visit {
  const std::function<void()>& body;
  std::exception_ptr failure;
};

thread_local Visit* starting = nullptr;

}  // namespace

bool detail::has_ample_stack() {
  thread_local const uintptr_t lowest = lowest_address();
  // On any other stack the difference is huge.
  return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - lowest >= ample_bytes;
}

void detail::run_on_own_stack(const std::function<void()>& body) {
  constexpr int64_t bytes = 2 * ample_bytes;
  const Buffer stack = allocate_host_scratch(bytes);
  Visit visit{body};
  ucontext_t caller;
  ucontext_t own;
  getcontext(&own);
  own.uc_stack = {.ss_sp = stack.get(), .ss_size = bytes};
  own.uc_link = &caller;
  makecontext(
      &own,
      [] {
        Visit& started = *starting;
        try {
          started.body();
        } catch (...) {
          started.failure = std::current_exception();
        }
      },
      0);
  starting = &visit;
  swapcontext(&caller, &own);
  starting = nullptr;
  if (visit.failure) std::rethrow_exception(visit.failure);
}

}  // namespace breakeven
