// A text as one delimiter cuts it: titles, a header, labels and values, judged by its first lines.
#pragma once

#include "io/cells.hpp"

namespace breakeven::io {

struct Table {
  Dialect dialect;
  std::string_view body;
  std::string_view header;
  std::string_view first_row;
  int64_t titles = 0;
  bool is_named = false;  ///< by a header, or by a comment that has a name for each column
  std::string question;   ///< what remains open about the first row, unless that is a size line

  // Of the first lines.
  bool fits = false;  ///< every cell has its place
  bool has_only_bools = false;
  int64_t widest = 0;
  std::vector<int64_t> void_columns;  ///< with neither a name nor a value
};

Table cut_table(std::string_view text, char delimiter, const ReadOptions& options);

/// By the delimiter under which every cell has its place. Throws a FileError where two have that.
Table find_table(const Content& content);

}  // namespace breakeven::io
