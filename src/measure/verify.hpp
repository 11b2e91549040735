// Checks of results in host memory. Each returns what is wrong, or "".
#pragma once

#include <breakeven/options.hpp>

namespace breakeven::measure {

/// Fills dense memory with bytes that no run is likely to write: NaN, in a float.
void poison(const View& out);

/// Checks the product of two matrices without the engine. A sample of entries is recomputed in
/// long arithmetic, and every entry takes part in Freivalds's test, C x = A (B x).
std::string verify_product(const ConstView& a, const ConstView& b, const ConstView& result,
                           Overflow overflow);

/// Integers must be equal. Floats may differ by twice k u |A||B|, since each may be that far off.
std::string compare_products(const ConstView& a, const ConstView& b, const ConstView& first,
                             const ConstView& second);

}  // namespace breakeven::measure
