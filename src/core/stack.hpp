// Kernels keep blocks of a few hundred kilobytes on the stack, ours and the libraries' alike. The
// caller's thread may have less.
#pragma once

#include <functional>

namespace breakeven {

namespace detail {
bool has_ample_stack();
void run_on_own_stack(const std::function<void()>& body);
}  // namespace detail

/// Calls body on this thread, on a stack of its own if little of the thread's is left.
template <class Body>
void with_ample_stack(const Body& body) {
  detail::has_ample_stack() ? body() : detail::run_on_own_stack(std::cref(body));
}

}  // namespace breakeven
