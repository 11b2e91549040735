#include "reports.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <set>

#include <csignal>
#include <utility>
#include "commands.hpp"
#include "core/files.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {
namespace {

volatile std::sig_atomic_t is_interrupted = 0;

bool is_terminal(FILE* stream) {
  const char* kind = std::getenv("TERM");
  return isatty(fileno(stream)) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { std::fputs("\r\033[K", stderr); }

  void show(const std::string& doing, double share) {
    constexpr int width = 24;
    const auto filled = static_cast<size_t>(share * width);
    const std::string line =
        fmt::format("\r[{:<{}}] {:.50}\033[K", std::string(filled, '#'), width, doing);
    if (std::exchange(shown_, line) != line) std::fputs(line.c_str(), stderr);
  }

 private:
  std::string shown_;
};

}  // namespace

void ReportArguments::check(std::vector<std::string> others) const {
  std::set<std::filesystem::path> taken;
  const auto take = [&](const std::string& path) {
    std::error_code unknown;
    return taken
        .insert(path == "-"
                    ? "-"
                    : std::filesystem::weakly_canonical(std::filesystem::absolute(path), unknown))
        .second;
  };
  std::ranges::for_each(others, take);
  for (const std::string& path : {json, csv, html}) {
    if (path.empty()) continue;
    if (!take(path))
      throw ValueError(fmt::format("a report and something else would be in the same place, {}",
                                   path == "-" ? "standard output" : path));
    check_writable(path);
  }
}

Setup setup_with_progress(const ReportArguments& arguments) {
  // A second Ctrl-C ends the program at once.
  struct sigaction action{};
  action.sa_handler = [](int number) { is_interrupted = number; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction before{};
    sigaction(number, &action, &before);
    if (before.sa_handler == SIG_IGN && number == SIGHUP) sigaction(number, &before, nullptr);
  }
  const auto bar = is_terminal(stderr) ? std::make_shared<ProgressBar>() : nullptr;
  return {.budget_seconds = arguments.budget,
          .progress =
              [bar](const std::string& doing, double share) {
                if (is_interrupted != 0)
                  throw Interrupted{is_interrupted};  // NOLINT(bugprone-std-exception-baseclass):
                                                      // no handler of errors may take it
                // With nothing to say, the terminal is a program's own.
                if (bar && !doing.empty()) bar->show(doing, share);
              },
          .notice =
              [bar](const std::string& sentence) {
                fmt::print(stderr, "{}{}\n", bar ? "\r\033[K" : "", sentence);
              }};
}

int publish(const Report& report, const ReportArguments& arguments, bool is_stdout_taken,
            const Explanation* explanation) {
  const auto& [json, csv, html, budget] = arguments;
  FILE* stream = is_stdout_taken || json == "-" || csv == "-" || html == "-" ? stderr : stdout;
  fmt::print(stream, "{}",
             report::to_text(report, is_terminal(stream) && std::getenv("NO_COLOR") == nullptr));
  if (!json.empty()) write_file(json, report::to_json(report, explanation));
  if (!csv.empty()) write_file(csv, report.csv());
  if (!html.empty()) write_file(html, report.html());
  return report.has_failed() ? exit_failed : 0;
}

}  // namespace breakeven::cli
