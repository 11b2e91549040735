// Python's lock. While Python exits, it ends any other thread that asks for the lock by unwinding
// its stack, which aborts a process with C++ frames there. Such a thread is parked instead.
#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>

#include <optional>

#include "core/stack.hpp"

namespace breakeven::python {

[[noreturn]] void park();

/// For a call of Python's C interface that may run Python code, or take the lock.
template <class Call>
auto or_park(const Call& call) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    park();
  }
}

/// Calls a method with Python objects.
template <class... Handles>
nanobind::object call_method(nanobind::handle object, const char* name,
                             const Handles&... arguments) {
  const nanobind::object method = object.attr(name);
  PyObject* result = or_park(
      [&] { return PyObject_CallFunctionObjArgs(method.ptr(), arguments.ptr()..., nullptr); });
  if (result == nullptr) throw nanobind::python_error();
  return nanobind::steal(result);
}

/// Releases the lock for as long as it lives.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
};

/// For long work that, unlike the operations, does not see to its own stack.
template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil release;
  std::optional<decltype(work())> result;
  with_ample_stack([&] { result.emplace(work()); });
  return std::move(result).value();
}

/// Takes it back for a while, if this thread has released it.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

 private:
  bool was_released_;
};

/// Makes the process wait, before its libraries are torn down, until no thread is at work in them.
void wait_for_calls_at_exit();

}  // namespace breakeven::python
