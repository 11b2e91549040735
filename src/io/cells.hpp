// Reads the rows of a text, once its dialect is known, on all threads.
#pragma once

#include "io/content.hpp"

namespace breakeven::io {

struct Dialect {
  static constexpr int64_t any_width = -1;

  char delimiter = ' ';  ///< a space stands for any run of white space, and '\n' for none
  int64_t labels = 0;
  int64_t width = 0;           ///< with the labels; 0 for plain numbers that need not form a table
  bool is_terminated = false;  ///< a delimiter follows the last cell too
  bool keeps_empty_rows = false;
};

/// A line without its comment. It is empty if it holds no cell, or only empty ones.
std::string_view content_of(std::string_view line, const Dialect& dialect);

/// Takes the next cell off a line, with its quotes. The line's data is null after the last.
std::string_view take_cell(std::string_view& line, char delimiter);

struct Width {
  int64_t filled = 0;  ///< up to the last cell that is not empty
  int64_t total = 0;
};
Width count_cells(std::string_view line, char delimiter);

class Body {
 public:
  /// What to count before reading. Between delimiters, rows are enough: reading finds an odd one.
  enum class Count : uint8_t { values, rows, cells };

  Body(Content& content, std::string_view text, const Dialect& dialect, Count count);

  int64_t rows() const { return whole_.rows; }
  int64_t values() const { return whole_.values; }
  /// Without the labels.
  int64_t width() const { return width_; }
  bool is_rectangle() const { return whole_.odd_row.empty(); }
  int64_t empty_rows() const { return whole_.empty_rows; }
  [[noreturn]] void refuse_odd_row(std::string_view row = {}) const;

  /// All but the first `skipped` values. Whole numbers are int64, or uint64 where they need it.
  /// With no dtype, one float or gap makes them all float64.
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
    std::vector<std::string_view> comments;
    bool is_bare = false;  ///< only words between white space, so its lines do not matter
  };
  struct Stop;

  void survey(Chunk& chunk, Count count) const;
  char find_decimal(const Stop& first) const;
  template <class Value>
  Stop read_chunk(const Chunk& chunk, char decimal, int skipped, Value* out) const;
  Stop read_all(char decimal, int skipped, const View& out) const;

  Content& content_;
  Dialect dialect_;
  std::vector<Chunk> chunks_;
  Chunk whole_;
  int64_t width_;
};

}  // namespace breakeven::io
