// Quantities as people read them.
#pragma once

#include <string>
#include <string_view>

#include <array>
#include "core/portable.hpp"

namespace breakeven {

/// Such as "1.5 GiB".
std::string format_bytes(int64_t bytes);

/// Three figures, such as "1.25 ms".
std::string format_seconds(double seconds);

/// Three figures without an exponent, such as "0.0312" or "1250".
std::string format_figure(double value);

/// Such as "1,000,000".
std::string format_count(int64_t count);

/// Such as "256" or "16 x 16": trailing ones are left out.
std::string format_extents(const std::array<int64_t, 3>& extents);

/// Such as "1 digit" or "3 digits".
std::string count_of(int64_t count, std::string_view noun);

}  // namespace breakeven
