#include "commands.hpp"
#include "io/files.hpp"
#include "report/json.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {

int run_devices(const DevicesArguments& arguments) {
  const Machine machine = devices();
  if (arguments.json != "-") io::write_file("-", report::to_text(machine));
  if (!arguments.json.empty()) io::write_file(arguments.json, report::to_json(machine));
  return 0;
}

}  // namespace breakeven::cli
