// Works out from a text's first lines how it is written, and where its numbers start.
#pragma once

#include "io/cells.hpp"

namespace breakeven::io {

struct Layout {
  Dialect dialect;
  std::string_view body;
  int64_t named_columns = 0;  ///< by a header, without the labels' column
};

/// Adds what it skips to the content's list. Throws a FileError where two readings are likely.
Layout find_layout(Content& content);

}  // namespace breakeven::io
