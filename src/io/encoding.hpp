#pragma once

#include <string>

namespace breakeven::io {

/// Without a byte-order mark, and converted if that says UTF-16. Other bytes stay as they are.
std::string as_utf8(std::string bytes);

}  // namespace breakeven::io
