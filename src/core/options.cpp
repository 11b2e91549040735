#include <fmt/format.h>

#include <breakeven/options.hpp>
#include <charconv>

namespace breakeven {

Device parse_device(std::string_view text) {
  if (text == "auto") return std::nullopt;
  if (text == "cpu") return Location::host();
  if (text == "gpu") return Location::on_gpu();
  if (text.starts_with("gpu:")) {
    int index = -1;
    const auto [end, status] = std::from_chars(text.begin() + 4, text.end(), index);
    if (status == std::errc{} && end == text.end() && index >= 0) return Location::on_gpu(index);
  }
  throw ValueError(fmt::format("device '{}' is not one of auto, cpu, gpu, gpu:N", text));
}

Overflow parse_overflow(std::string_view text) {
  if (text == "error") return Overflow::error;
  if (text == "wrap") return Overflow::wrap;
  throw ValueError(fmt::format("overflow '{}' is not one of error, wrap", text));
}

Method parse_method(std::string_view text) {
  if (text == "auto") return Method::automatic;
  if (text == "native") return Method::native;
  throw ValueError(fmt::format("method '{}' is not one of auto, native", text));
}

std::string name_of(Location location) {
  return location.is_gpu() ? fmt::format("gpu:{}", location.gpu) : "cpu";
}

}  // namespace breakeven
