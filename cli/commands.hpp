// Each command's arguments, and the function that runs it. main.cpp alone knows the parser.
#pragma once

#include <string>
#include <vector>

#include <breakeven/call.hpp>
#include <breakeven/questions.hpp>
#include "reports.hpp"

namespace breakeven::cli {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;

int run_devices(const std::string& json);
int run_calibrate(const std::string& json);

/// What says how an operation is to run, and how its files are to be read.
struct CallArguments {
  std::string device = "auto";
  std::string dtype;
  std::string overflow = "error";
  std::string method = "auto";
  std::optional<bool> size_line;
  std::optional<bool> header;
  std::optional<bool> labels;
  std::optional<bool> empty_rows;
  std::string decimal;
  std::string delimiter;
  bool is_strict = false;

  Options options() const;

  /// Refuses a file that `output` would replace, if the matrix is not all that it holds.
  Array load(const std::string& path, const std::string& output = "") const;

  /// Refuses a wrong count of files.
  std::vector<Array> load(Op op, const std::vector<std::string>& files,
                          const std::string& output = "") const;
};

struct OperationArguments {
  std::vector<std::string> files;
  std::string output;
  std::string by = "1";
  std::optional<int> axis;
  bool explain = false;
  bool compare = false;
  CallArguments call;
  ReportArguments report;
};

int run_operation(Op op, const OperationArguments& arguments);
int run_convert(const OperationArguments& arguments);

struct QuestionArguments {
  std::vector<std::string> words;  ///< an operation and its files, or a file with a kernel
  std::string size;
  std::string profile;
  int experiment = 0;
  std::vector<int> streams;
  std::string wait;
  bool lists = false;
  bool runs = false;
  std::vector<std::string> program;  ///< what follows --
  KernelFile kernel;
  bool has_kernel_flags = false;
  CallArguments call;
  ReportArguments report;
};

int run_compare(const QuestionArguments& arguments);
int run_streams(const QuestionArguments& arguments);
int run_tune(const QuestionArguments& arguments);
int run_trace(const QuestionArguments& arguments);

}  // namespace breakeven::cli
