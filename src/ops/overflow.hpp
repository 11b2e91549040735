#pragma once

#include <breakeven/array.hpp>

#include "numeric/wide.hpp"

namespace breakeven {

/// Throws the OverflowError for one entry of a result, with its true value and the ways out.
[[noreturn]] void throw_overflow(const char* operation, const Dims& index, const Accumulator& value,
                                 DType dtype);

/// An integer under 2^112, from its low 64 bits and its value as a double.
Accumulator from_low_bits(uint64_t low, double rounded);

/// The exact sum of the products of two integer arrays of one shape, wherever they lie.
Accumulator exact_dot(const ConstView& a, const ConstView& b);

}  // namespace breakeven
