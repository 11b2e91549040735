// What a measurement yields: plain data, for report/ to print.
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/devices.hpp>
#include <optional>
#include <string>
#include <vector>

#include "measure/statistics.hpp"

namespace breakeven::measure {

/// Each is timed alone, so they add up to more than a trip in which they overlap.
struct Phases {
  double start_up = 0;
  Estimate upload;
  Estimate compute;
  Estimate download;
};

struct Record {
  std::string op;
  DType dtype = DType::float64;
  Dims shape;
  std::string variant;
  bool on_gpu = false;
  bool verified = false;
  bool predicted = false;
  Estimate seconds;  ///< from host memory to host memory
  std::optional<Phases> phases;
  std::string fault;  ///< the first wrong entries, where not verified
};

struct Comparison {
  Machine machine;
  std::vector<Record> results;
  std::string no_gpu_reason;  ///< why there is no result on a GPU
};

}  // namespace breakeven::measure
