// Each command's arguments, and the function that runs it. main.cpp alone knows the parser.
#pragma once

#include <string>
#include <vector>
#include "ops/call.hpp"

namespace breakeven::cli {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

struct DevicesArguments {
  std::string json;
};
int run_devices(const DevicesArguments& arguments);

struct OperationArguments {
  std::vector<std::string> files;
  std::string output;
  std::string device = "auto";
  std::string dtype;
  std::string overflow = "error";
  std::string method = "auto";
  std::string size_line = "auto";
  std::string by = "1";
  std::optional<int> axis;
  std::string json;
  double budget = 3;
  bool explain = false;
  bool compare = false;
};
int run_operation(Op op, const OperationArguments& arguments);

int run_calibrate(const std::string& json);

}  // namespace breakeven::cli
