// Reads the rows of a text, once its dialect is known, on all threads.
#pragma once

#include "io/content.hpp"

namespace breakeven::io {

struct Dialect {
  char delimiter = ' ';  ///< a space stands for any run of white space
  char decimal = '.';
  bool is_decimal_open = false;  ///< no mark has been seen yet
  bool has_labels = false;
};

/// A line without its comment. It is empty if it holds no cell, or only empty ones.
std::string_view content_of(std::string_view line, char delimiter);

/// Takes the next cell off a line, with its quotes. The line's data is null after the last.
std::string_view take_cell(std::string_view& line, char delimiter);

/// Up to the last that is not empty.
int64_t count_cells(std::string_view line, char delimiter);

/// Whether it could be a whole number with its thousands marked so, as 1,234 could.
bool looks_grouped(std::string_view cell, char mark);

[[noreturn]] void refuse_grouped(const Content& content, std::string_view cell, char mark);

class Body {
 public:
  /// What to count before reading. Between delimiters, rows are enough: reading finds an odd one.
  enum class Count : uint8_t { values, rows, cells };

  Body(const Content& content, std::string_view text, const Dialect& dialect, Count count);

  int64_t rows() const { return rows_; }
  int64_t values() const { return values_; }
  /// Of the first row, without its label.
  int64_t width() const { return width_; }
  bool is_rectangle() const { return odd_row_.empty(); }
  int64_t empty_rows() const { return empty_rows_; }
  [[noreturn]] void refuse_odd_row() const;

  /// All but the first `skipped` values. With no dtype they are int64 unless one is a float.
  Array read(const Dims& shape, int skipped = 0, std::optional<DType> dtype = std::nullopt,
             bool is_column_major = false) const;

 private:
  struct Chunk {
    std::string_view text;
    int64_t rows = 0;
    int64_t values = 0;
    int64_t first_value = 0;
    int64_t empty_rows = 0;
    std::string_view odd_row;
    std::string_view other_variable;
    bool is_bare = false;  ///< only words between white space, so its lines do not matter
  };
  struct Stop;

  int64_t width_of(std::string_view line) const;
  void survey(Chunk& chunk, Count count) const;
  template <class Value>
  Stop read_chunk(const Chunk& chunk, char decimal, int skipped, Value* out) const;
  template <class Value>
  Stop read_all(char decimal, int skipped, const View& out) const;

  const Content& content_;
  Dialect dialect_;
  std::vector<Chunk> chunks_;
  int64_t width_ = 0;
  int64_t rows_ = 0;
  int64_t values_ = 0;
  int64_t empty_rows_ = 0;
  std::string_view odd_row_;
};

}  // namespace breakeven::io
