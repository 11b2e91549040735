// The bytes of a file that is being read as a matrix.
#pragma once

#include <atomic>
#include <breakeven/files.hpp>
#include <vector>

#include "core/host_memory.hpp"

namespace breakeven::io {

struct Content {
  std::string name;
  std::string_view bytes;  ///< this process's own, which the readers may change
  Buffer owner;
  const ReadOptions& options;
  std::vector<std::string> skipped;  ///< such as "a header row"
  int64_t comments = 0;
  int64_t comments_with_digits = 0;
  std::atomic<bool> has_gaps = false;
  std::atomic<bool> has_money = false;

  void skip_comment(std::string_view comment);
  void poll() const {
    if (options.poll) options.poll();
  }

  [[noreturn]] void refuse(const std::string& cause) const;

  /// With the line and the column of a place in the bytes.
  [[noreturn]] void refuse(const char* place, const std::string& cause) const;

  /// Throws MemoryError, before it allocates, where that is too large.
  Array allocate(const Dims& shape, DType dtype, bool is_column_major = false) const;

  void replace_with(std::string text);
};

/// Recognises the format. Each of the readers below takes one.
Array read_matrix(Content& content);

bool is_gzip(std::string_view bytes);
void unpack_gzip(Content& content);

constexpr std::string_view npy_magic = "\x93NUMPY";
Array read_npy(Content& content);

bool is_matrix_market(std::string_view bytes);
Array read_matrix_market(Content& content);

/// Numbers between white space, commas, semicolons or tabs.
Array read_text(Content& content);

}  // namespace breakeven::io
