#pragma once

#include <string>

namespace breakeven::io {

/// One member of a gzip file. Members joined end to end are one file, so threads can each pack a
/// part.
std::string gzipped(std::string_view bytes);

}  // namespace breakeven::io
