#include "measure/calibrate.hpp"

#include <fmt/format.h>

#include "commands.hpp"
#include "core/files.hpp"
#include "ops/hardware.hpp"
#include "report/terminal.hpp"

namespace breakeven::cli {

int run_calibrate(const std::string& json) {
  if (!json.empty()) check_writable(json);
  const std::filesystem::path path = profile_path();
  std::error_code reported_below;
  std::filesystem::create_directories(path.parent_path(), reported_below);
  check_writable(path);

  const Profile profile = measure::calibrate();
  write_file(path, to_json(profile));
  if (json != "-") write_file("-", report::to_text(profile));
  if (!json.empty()) write_file(json, to_json(profile));
  fmt::print(stderr, "Stored in {}.\n", path.string());
  return 0;
}

}  // namespace breakeven::cli
