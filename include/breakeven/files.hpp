// Matrices in files. The path "-" is standard input or output.
#pragma once

#include <breakeven/array.hpp>
#include <functional>
#include <optional>
#include <string>

namespace breakeven {

/// The first three settle what the content leaves open. With no value, that is an error.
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
};

/// Reads text, CSV, TSV, .npy or Matrix Market, gzipped or not, whatever its name. The array keeps
/// the file's order, which may be column-major. Throws FileError or MemoryError.
Array load(const std::string& path, const ReadOptions& options = {});

/// The extension chooses the format: .npy, .mtx, .csv, .tsv, or else text with a size line; then
/// .gz packs it. The file appears whole, or an existing one stays as it was.
void save(const std::string& path, const ConstView& array);

}  // namespace breakeven
