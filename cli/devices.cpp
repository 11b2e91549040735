#include "commands.hpp"
#include "io/files.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {

int run_devices(const std::string& json) {
  const Machine machine = devices();
  if (json != "-") io::write_file("-", report::to_text(machine));
  if (!json.empty()) io::write_file(json, report::to_json(machine));
  return 0;
}

}  // namespace breakeven::cli
