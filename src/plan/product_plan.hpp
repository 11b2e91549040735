// Chooses how to compute a product: data in, decision out.
#pragma once

#include <optional>
#include <string_view>

#include "plan/rates.hpp"

namespace breakeven {

enum class Scheme : uint8_t {
  direct,    ///< integer multiply-adds, as wide as the values need
  float64,   ///< integers through BLAS, where every sum is under 2^53
  digits,    ///< int8 products of base-256 digits
  residues,  ///< int8 products of remainders
  native,    ///< floats through BLAS
};
constexpr std::array integer_schemes = {Scheme::direct, Scheme::float64, Scheme::digits,
                                        Scheme::residues};

std::string_view name_of(Scheme scheme);
Scheme parse_scheme(std::string_view name);

/// An m x k matrix by a k x n one.
struct Extents {
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;

  double multiply_adds() const {
    return static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
  }
};

struct ProductTask {
  Extents size;
  DType a = DType::int64;
  DType b = DType::int64;
  DType out = DType::int64;
  bool wraps = false;
  bool is_triangle = false;  ///< only half of the result is needed
  bool is_partial =
      false;  ///< one of several parts of the inner axis, so nothing rules overflow out
  /// Whether BLAS can take each as it lies, in the result's type.
  bool a_suits_blas = true;
  bool b_suits_blas = true;
  bool out_suits_blas = true;
  bool out_suits_planes = false;     ///< an int32 product may be written straight into it
  bool stops_at_true_terms = false;  ///< the direct scheme does, which no other can match
  int64_t scratch_limit = 0;
  Rates rates;

  int64_t data_bytes() const {
    return size.m * size.k * size_of(a) + size.k * size.n * size_of(b) +
           size.m * size.n * size_of(out);
  }
};

/// Bytes of scratch memory for one tile.
struct Scratch {
  int64_t a = 0;
  int64_t b = 0;
  int64_t products = 0;
  int64_t offset_terms = 0;
  int64_t carry = 0;

  int64_t total() const { return a + b + products + offset_terms + carry; }
};

struct ProductPlan {
  Scheme scheme = Scheme::direct;
  bool checked = false;  ///< an entry might not fit, and must then be reported
  int words = 1;         ///< of each sum; 0 stands for 32 bits in the direct kernel
  Range a_range;
  Range b_range;
  DigitCode a_code;
  DigitCode b_code;
  int a_planes = 0;
  int b_planes = 0;
  int outputs = 0;  ///< diagonals of digits, or moduli
  PlanesJob::Form form = PlanesJob::Form::sums;
  int int8_products = 0;  ///< pairs of planes multiplied
  bool skips_join = false;

  Extents tile;
  Scratch scratch;
  double seconds = infinity;  ///< predicted; infinite where the scheme cannot be used

  bool is_possible() const { return seconds < infinity; }
  int joined() const { return form == PlanesJob::Form::folded ? 1 : outputs; }
  DType product_dtype() const {
    return form == PlanesJob::Form::residues ? DType::uint8 : DType::int32;
  }
  bool has_offsets() const { return a_code.offset != 0 || b_code.offset != 0; }
};

/// How wide the sums of an integer product must be.
struct Sums {
  bool checked;
  int words;
  int direct_words;  ///< 0 where 32 bits do
  int useful_bytes;  ///< that reach the result
};

Sums sums_for(const Range& a, const Range& b, int64_t k, DType out, bool wraps,
              bool is_partial = false);

/// One scheme, or by default the cheapest, for integers within these ranges.
ProductPlan plan_integers(const ProductTask& task, const Range& a, const Range& b,
                          std::optional<Scheme> scheme = std::nullopt);

ProductPlan plan_native(const ProductTask& task);
ProductPlan plan_float_residues(const ProductTask& task, int moduli_count);

/// What the guard asks for on well-behaved data.
constexpr int usual_moduli(DType type) { return type == DType::float32 ? 7 : 15; }

/// The time to read both operands for their ranges, or for the guard.
double scan_seconds(const ProductTask& task);

/// Whether the int8 engine would repay the guard, and lose little if the guard refuses.
bool is_worth_guarding(const ProductTask& task, const ProductPlan& native);

/// The whole product's time, given a guess at the ranges of integer operands.
double predict_product(const ProductTask& task, const Range& a, const Range& b);

}  // namespace breakeven
