#pragma once

#include <breakeven/array.hpp>
#include <functional>

namespace breakeven::io {

struct Format {
  enum class Kind : std::uint8_t { text, csv, tsv, matrix_market, npy };
  Kind kind = Kind::text;
  bool is_gzipped = false;

  /// By the extension. Throws a FileError for one that promises a format that is not written.
  static Format of(const std::string& path);

  /// Throws a FileError where the format cannot hold that shape.
  void check(const Dims& shape) const;
};

/// For an array in host memory. Numbers read back to the same values, and a vector is a column.
void write_matrix(const ConstView& array, const Format& format,
                  const std::function<void(std::string_view)>& write);

}  // namespace breakeven::io
