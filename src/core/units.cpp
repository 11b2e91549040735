#include "core/units.hpp"

#include <fmt/format.h>

#include <fmt/ranges.h>
#include <array>
#include <cmath>

namespace breakeven {

std::string format_bytes(int64_t bytes) {
  constexpr std::array units = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < units.size(); ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, unit == 0 || amount >= 100 ? 0 : 1, units[unit]);
}

std::string format_figure(double value) {
  if (!std::isnormal(value)) return fmt::format("{}", value);
  const int leading = static_cast<int>(std::floor(std::log10(std::abs(value) * 1.0005)));
  return fmt::format("{:.{}f}", value, greater(0, 2 - leading));
}

std::string format_seconds(double seconds) {
  if (seconds >= 1) return format_figure(seconds) + " s";
  if (seconds >= 1e-3) return format_figure(seconds * 1e3) + " ms";
  return format_figure(seconds * 1e6) + " µs";
}

std::string format_count(int64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string format_extents(const std::array<int64_t, 3>& extents) {
  const int used = extents[2] > 1 ? 3 : (extents[1] > 1 ? 2 : 1);
  return fmt::format("{}", fmt::join(extents.begin(), extents.begin() + used, " x "));
}

std::string count_of(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace breakeven
