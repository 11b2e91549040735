// Chooses how to compute a product: data in, decision out.
#pragma once

#include <optional>
#include <string_view>

#include "backend/architecture.hpp"

namespace breakeven {

enum class Scheme : uint8_t {
  direct,    ///< integer multiply-adds, as wide as the values need
  float64,   ///< integers through BLAS, where every sum is under 2^53
  digits,    ///< int8 products of base-256 digits
  residues,  ///< int8 products of remainders
  native,    ///< floats through BLAS
};
inline constexpr std::array integer_schemes = {Scheme::direct, Scheme::float64, Scheme::digits,
                                               Scheme::residues};

std::string_view name_of(Scheme scheme);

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
  bool out_suits_planes = false;  ///< an int32 product may be written straight into it
  int64_t scratch_limit = 0;
  Rates rates;
  Batch batch;
  bool out_is_tall = true;     ///< a stack's results lie, and are numbered, as one tall matrix
  bool needs_library = false;  ///< for floats
  /// Between lines, and along them. By default A and B are both in C order.
  std::array<int64_t, 2> a_strides{size.k, 1};
  std::array<int64_t, 2> b_strides{1, size.n};

  int64_t operand_bytes() const {
    const auto copies = [&](int64_t stride) { return stride == 0 ? 1 : batch.count; };
    return size.k * (copies(batch.a_stride) * size.m * size_of(a) +
                     copies(batch.b_stride) * size.n * size_of(b));
  }
  int64_t data_bytes() const {
    return operand_bytes() + batch.count * size.m * size.n * size_of(out);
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
  const ProductKernel* kernel = nullptr;
  bool checked = false;  ///< an entry might not fit, and must then be reported
  int words = 1;         ///< of each sum; 0 stands for 32 bits in the direct kernel
  Range a_range;
  Range b_range;
  DigitCode a_code;
  DigitCode b_code;
  int a_planes = 0;
  int b_planes = 0;
  int outputs = 0;  ///< diagonals of digits, or moduli
  PlaneForm form = PlaneForm::sums;
  int int8_products = 0;  ///< pairs of planes multiplied
  bool skips_join = false;

  Extents tile;
  int64_t stacked = 1;  ///< matrices of a stack in one tile
  Scratch scratch;
  double seconds = infinity;  ///< predicted; infinite where the scheme cannot be used

  bool is_possible() const { return seconds < infinity; }
  int joined() const { return form == PlaneForm::folded ? 1 : outputs; }
  DType product_dtype() const { return form == PlaneForm::residues ? DType::uint8 : DType::int32; }
  bool has_offsets() const { return a_code.offset != 0 || b_code.offset != 0; }
  /// The planes that make one of the outputs.
  Diagonal planes_of(int output) const {
    return scheme == Scheme::digits ? Diagonal::of(output, a_planes, b_planes)
                                    : Diagonal{output, output, 1};
  }

  /// What its kernel is given for a tile, except the pairs of planes.
  MultiplyJob job(const ProductTask& task, const ConstMatrix& a, const ConstMatrix& b,
                  const Epilogue& epilogue, const Batch& batch) const;
};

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
