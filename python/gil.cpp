#include "gil.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

#include "measure/stopwatch.hpp"

namespace breakeven::python {
namespace {

thread_local PyThreadState* released = nullptr;
std::atomic<int> threads_at_work = 0;

void release() {
  ++threads_at_work;
  released = PyEval_SaveThread();
}

void acquire() {
  --threads_at_work;
  or_park([] { PyEval_RestoreThread(std::exchange(released, nullptr)); });
}

}  // namespace

void park() {
  while (true) pause();
}

WithoutGil::WithoutGil() { release(); }
WithoutGil::~WithoutGil() { acquire(); }

WithGil::WithGil() : was_released_(released != nullptr) {
  if (was_released_) acquire();
}

WithGil::~WithGil() {
  if (was_released_) release();
}

void wait_for_calls_at_exit() {
  pthread_atfork(nullptr, nullptr, [] { threads_at_work = 0; });
  Py_AtExit([] {
    // A job parks when it next listens for Ctrl-C. One that waits for a pipe never does.
    const measure::Stopwatch waiting;
    while (threads_at_work > 0 && waiting.seconds() < 3) usleep(1000);
  });
}

}  // namespace breakeven::python
