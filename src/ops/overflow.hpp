#pragma once

#include <breakeven/array.hpp>

#include <functional>

#include "numeric/range.hpp"
#include "numeric/wide.hpp"

namespace breakeven {

/// Whether a type is sure to hold every entry of a result.
using Holds = std::function<bool(DType)>;
Holds holding(const ProductBound& bound);

/// Of an array that may lie anywhere. It includes 0.
Range range_in(const ConstView& integers);

/// Throws the OverflowError for one entry of a result, with its true value and the ways out.
/// `holds_all` is empty where there is no other entry.
[[noreturn]] void throw_overflow(const char* operation, const Dims& index, const Accumulator& value,
                                 DType dtype, const Holds& holds_all);

/// An integer under 2^112, from its low 64 bits and its value as a double.
Accumulator from_low_bits(uint64_t low, double rounded);

/// The exact sum of the products of two integer arrays of one shape, wherever they lie.
Accumulator exact_dot(const ConstView& a, const ConstView& b);

}  // namespace breakeven
