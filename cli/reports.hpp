// Where a measuring command's report goes.
#pragma once

#include <string>
#include <vector>

#include <breakeven/questions.hpp>

namespace breakeven::cli {

struct ReportArguments {
  std::string json;
  std::string csv;
  std::string html;
  std::optional<double> budget;

  /// Refuses, before a long run, files that cannot be written or that `others` or each other name.
  void check(std::vector<std::string> others) const;
};

/// Thrown by a setup's progress after Ctrl-C or a request to end, so that temporary files and
/// processes are cleared away.
struct Interrupted {
  int signal;
};

/// Shows a bar on standard error, if that is a terminal, for as long as the setup or a copy lives.
Setup setup_with_progress(const ReportArguments& arguments);

/// Prints the tables, on standard error where standard output is taken, and writes the files.
/// Returns the exit status.
int publish(const Report& report, const ReportArguments& arguments, bool is_stdout_taken = false,
            const Explanation* explanation = nullptr);

}  // namespace breakeven::cli
