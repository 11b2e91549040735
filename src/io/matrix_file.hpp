// Matrices in files. The path "-" is standard input or output.
#pragma once

#include "io/text.hpp"

namespace breakeven::io {

/// Throws FileError.
Array load(const std::string& path, SizeLine size_line = SizeLine::detect);

/// The file appears whole, or not at all.
void save(const std::string& path, const ConstView& matrix);

}  // namespace breakeven::io
