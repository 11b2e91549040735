// What every operation does around its C++ call.
#pragma once

#include <string_view>

#include "arrays.hpp"

namespace breakeven::python {

Options options_from(nb::handle dtype, std::string_view device, std::string_view overflow,
                     std::string_view method);

/// Sets the stream to wait for. For all but the smallest jobs it also releases Python's lock for
/// as long as it lives, and lets Ctrl-C through.
class Unlocked {
 public:
  Unlocked(Options& options, std::span<const PyArray* const> arrays);

 private:
  std::optional<nb::gil_scoped_release> release_;
};

}  // namespace breakeven::python
