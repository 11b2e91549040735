#pragma once

#include <breakeven/operations.hpp>

namespace breakeven {

/// The options of a sum with a number: the result keeps the array's type where it can.
Options with_scalar(Options options, DType array, const Scalar& number);

/// As add and add_result, under another name in error messages.
void add_as(const char* operation, const ConstView& a, const ConstView& b, const View& out,
            const Options& options);
ResultSpec add_result_as(const char* operation, const ConstView& a, const ConstView& b,
                         const Options& options);

}  // namespace breakeven
