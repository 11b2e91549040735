#include "core/settings.hpp"

#include <fmt/format.h>

#include <dlfcn.h>
#include <breakeven/errors.hpp>
#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <string>

namespace breakeven {

std::optional<int64_t> parse_bytes(std::string_view text) {
  double amount = 0;
  const auto [end, status] = std::from_chars(text.begin(), text.end(), amount);
  if (status != std::errc{}) return std::nullopt;
  std::string unit;
  for (const char letter : std::string_view(end, text.end())) {
    if (letter != ' ') unit += static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  }
  if (!unit.empty() && unit != "B") {
    const size_t power = std::string_view("KMGT").find(unit[0]);
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || !(rest.empty() || rest == "B" || rest == "IB")) {
      return std::nullopt;
    }
    amount = std::ldexp(amount, 10 * static_cast<int>(power + 1));
  }
  if (amount >= 0 && amount < 0x1p62) return static_cast<int64_t>(amount);
  return std::nullopt;
}

const std::filesystem::path& install_folder() {
  static const std::filesystem::path folder = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&parse_bytes), &library);
    return std::filesystem::canonical(library.dli_fname).parent_path().parent_path();
  }();
  return folder;
}

bool prefers_cublas_int8() {
  static const bool prefers = [] {
    const char* setting = std::getenv("BREAKEVEN_INT8");
    const std::string_view choice = setting != nullptr ? setting : "";
    if (!choice.empty() && choice != "cublas")
      throw ValueError(fmt::format("BREAKEVEN_INT8 is {:?}, and can only be cublas", choice));
    return !choice.empty();
  }();
  return prefers;
}

std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache == '/') return std::filesystem::path(cache) / "breakeven";
  const char* home = std::getenv("HOME");
  return std::filesystem::path(home != nullptr ? home : "/") / ".cache/breakeven";
}

std::optional<int64_t> gpu_memory_setting() {
  const char* text = std::getenv("BREAKEVEN_GPU_MEMORY");
  if (text == nullptr || *text == '\0') return std::nullopt;
  if (const auto bytes = parse_bytes(text)) return bytes;
  throw ValueError(fmt::format("BREAKEVEN_GPU_MEMORY='{}' is not a size such as 512M or 4G", text));
}

}  // namespace breakeven
