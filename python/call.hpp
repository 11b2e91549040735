// What every operation does around its C++ call.
#pragma once

#include <string_view>

#include <breakeven/call.hpp>
#include "arrays.hpp"
#include "gil.hpp"

namespace breakeven::python {

/// As a RuntimeWarning, with or without Python's lock.
void warn(const std::string& message);

Options options_from(nb::handle dtype, std::string_view device, std::string_view overflow,
                     std::string_view method);

/// Sets the stream to wait for. For all but the smallest jobs it also releases Python's lock for
/// as long as it lives, and lets Ctrl-C through.
class Unlocked {
 public:
  Unlocked(Options& options, std::span<const PyArray* const> arrays);

 private:
  std::optional<WithoutGil> release_;
};

/// Raises what Python's signal handlers do, such as KeyboardInterrupt. Call it without the lock.
std::function<void()> signal_poll();

nb::object multiply(nb::handle a, nb::handle b, nb::handle out, Options options);

/// None, an axis, or a tuple of them.
Axes axes_from(nb::handle axis, bool keepdims);

/// Any operation with its operands, for the functions that take one by its name.
class PyCall {
 public:
  PyCall(Op op, const nb::tuple& operands, nb::handle axis, const Options& options);
  Unlocked unlock();

  /// With the stream to wait for in its options.
  const Call& ordered();

  Call call;

 private:
  std::vector<PyArray> arrays_;
};

}  // namespace breakeven::python
