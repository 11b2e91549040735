#pragma once

#include <breakeven/operations.hpp>
#include <breakeven/options.hpp>
#include <span>

#include "backend/backend.hpp"

namespace breakeven {

/// Copies once the work queued on `stream` is done. It casts only within one device.
void copy_after(void* stream, const ConstView& from, const View& to);

/// A copy in C order of a host array. An integer that does not fit is an error, unless it may wrap.
Array cast(const ConstView& array, DType dtype, Overflow overflow = Overflow::error);

/// A result without memory, for predictions.
inline View unallocated(const ResultSpec& spec) {
  return {nullptr, spec.dtype, spec.shape, row_major_strides(spec.shape), spec.location};
}

/// The type in which to compute a result of type `result` that is to end in an `out` of another.
/// Throws TypeError where NumPy would refuse the cast.
DType computing_dtype(DType result, DType out, const Options& options, const char* operation);

/// The result's type: the options' if the operands can be cast to it, or else `promoted`.
DType result_dtype(DType promoted, bool has_floats, const Options& options, const char* operation);

}  // namespace breakeven
