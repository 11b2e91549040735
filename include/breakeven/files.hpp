// Matrices in files. The path "-" is standard input or output.
#pragma once

#include <breakeven/array.hpp>
#include <functional>
#include <optional>
#include <string>

namespace breakeven {

/// The optional ones settle what the content leaves open. With no value, that is an error.
struct ReadOptions {
  std::optional<bool> size_line = std::nullopt;  ///< text starts with "rows cols", or with n
  std::optional<bool> header = std::nullopt;     ///< the first row holds names
  std::optional<char> decimal = std::nullopt;    ///< '.' or ','
  /// Only "rows cols" and then the values, with nothing skipped.
  bool is_strict = false;
  /// Shares a .npy file's pages instead of copying them. The array is then lost if the file is
  /// overwritten in place, which `save` never does.
  bool maps = false;
  /// Refuses a matrix, or unpacked text, of more bytes. The free memory is a limit in any case.
  std::int64_t max_bytes = INT64_MAX;
  /// Gets one line that says what was skipped, if anything was.
  std::function<void(const std::string&)> note = nullptr;
  std::optional<bool> labels = std::nullopt;      ///< the first column holds names
  std::optional<char> delimiter = std::nullopt;   ///< ' ' for any white space, '\n' for one column
  std::optional<bool> empty_rows = std::nullopt;  ///< rows of empty cells are NaN, and not skipped
  /// Refuses a file that holds more than the matrix, as one must that the result is to replace.
  bool is_lossless = false;
  /// Called on the caller's thread during a long read. Throw from it to stop.
  std::function<void()> poll = nullptr;
};

/// Reads text, CSV, TSV, .npy or Matrix Market, gzipped or not, whatever its name. The array keeps
/// the file's order, which may be column-major. Throws FileError or MemoryError.
Array load(const std::string& path, const ReadOptions& options = {});

/// The extension chooses the format: .npy, .mtx, .csv, .tsv, or else text with a size line; then
/// .gz packs it. The file appears whole, or an existing one stays as it was, also where `poll`
/// throws.
void save(const std::string& path, const ConstView& array,
          const std::function<void()>& poll = nullptr);

}  // namespace breakeven
