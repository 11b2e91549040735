// Seeded data to measure on. Zeros would hide wrong indexing, and run faster than real data does.
#pragma once

#include <breakeven/array.hpp>

namespace breakeven::measure {

/// Floats are normal.
struct Fill {
  std::uint64_t values = 0;  ///< integers lie in 0..values - 1; 0 stands for the type's whole range

  bool is_positive = false;  ///< for floats: their magnitudes, whose sums do not cancel

  static const Fill whole_range;
  static const Fill small;
};

inline constexpr Fill Fill::whole_range{0};
inline constexpr Fill Fill::small{100};

/// Fills dense host memory. The values depend on the seed and their place alone.
void fill_randomly(const View& out, std::uint64_t seed, Fill fill);

Array random_array(const Dims& shape, DType dtype, std::uint64_t seed, Fill fill,
                   Location location = Location::host());

}  // namespace breakeven::measure
