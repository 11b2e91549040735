#include "commands.hpp"
#include "core/files.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {

int run_devices(const std::string& json) {
  const Machine machine = devices();
  if (json != "-") write_file("-", report::to_text(machine));
  if (!json.empty()) write_file(json, report::to_json(machine));
  return 0;
}

}  // namespace breakeven::cli
