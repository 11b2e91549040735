// Matrices as numbers separated by white space, with or without a first line "rows cols".
#pragma once

#include <breakeven/array.hpp>
#include <breakeven/scalar.hpp>
#include <functional>
#include <string>
#include <string_view>

namespace breakeven::io {

enum class SizeLine : std::uint8_t { detect, yes, no };

/// Whole numbers give int64; any fraction or exponent gives float64. Throws a FileError that
/// starts with `name`.
Array parse_text(std::string_view text, const std::string& name, SizeLine size_line);

/// "rows cols", then a line for each row, with a space after each value. Floats read back to the
/// same bits. The matrix lies in host memory. A scalar is written alone.
void write_text(const ConstView& matrix, const std::function<void(std::string_view)>& write);

/// One element as write_text gives it.
std::string format_element(const ConstView& array, const Dims& index);

/// A whole number, or else a float. Throws ValueError.
Scalar parse_scalar(std::string_view text);

}  // namespace breakeven::io
