// The questions about a user's own kernel. They compile and run its code, with the user's rights.
#pragma once

#include <breakeven/array.hpp>

#include "measure/lab.hpp"
#include "measure/size.hpp"

namespace breakeven::tune {

/// A Python caller's value for a parameter.
struct GivenValue {
  std::string name;  ///< empty for the parameter in the same place
  ConstView values;  ///< with no axes for a number
};

/// Most fields hold what follows the flag of that name. docs/kernels.md describes them.
struct Request {
  std::string path;
  std::optional<std::string> text;  ///< the source, where it is in no file
  std::string kernel;
  std::string cpu;
  measure::Size size;
  std::vector<std::string> args;
  std::vector<std::string> expects;
  std::vector<std::string> params;
  std::vector<std::string> wheres;
  std::vector<std::string> blocks;
  std::vector<std::string> grids;
  std::string shared;
  std::vector<std::string> include_folders;
  std::vector<std::string> defines;
  std::optional<double> timeout;
  std::optional<double> tolerance;
  std::vector<GivenValue> given;
  std::vector<GivenValue> expected;
};

/// Each kernel, with what would be assumed for it. It runs nothing, and needs no GPU.
measure::Report list_kernels(const Request& request);

measure::Report tune_kernel(const measure::Setup& setup, const Request& request);
measure::Report compare_kernel(const measure::Setup& setup, const Request& request);

}  // namespace breakeven::tune
