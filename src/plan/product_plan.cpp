#include "plan/product_plan.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "plan/halving.hpp"
#include "plan/product_cost.hpp"

namespace breakeven {
namespace {

constexpr std::array<std::string_view, 5> scheme_names = {"direct", "float64", "digits", "residues",
                                                          "native"};

/// Up to this depth no sum of int8 products leaves int32.
constexpr int64_t max_plane_depth = (int64_t{1} << 17) - 128;

/// cuBLAS may refuse int8 products with more lines, and each int32 product stays under 2^31 bytes.
constexpr int64_t max_plane_lines = 16384;

/// Keeps BLAS's 32-bit sizes, and the byte counts of dense copies' rows, in range.
constexpr int64_t max_blas_extent = int64_t{1} << 27;

/// Keeps the direct kernels' grids in range.
constexpr int64_t max_direct_lines = int64_t{1} << 27;

void use_residues(ProductPlan& plan, const ProductTask& task, int count) {
  plan.a_planes = plan.b_planes = plan.outputs = plan.int8_products = count;
  const auto [m, k, n] = task.size;
  if (task.rates.fuses_planes &&
      fused_slices(task.rates.units, count * fused_squares(m, n), k) == 1)
    plan.form = PlanesJob::Form::residues;
  fit_tiles(plan, task, {max_plane_lines, max_plane_depth, max_plane_lines});
}

void use_digits(ProductPlan& plan, const ProductTask& task, int useful_bytes) {
  plan.a_code = DigitCode::for_range(plan.a_range, useful_bytes);
  plan.b_code = DigitCode::for_range(plan.b_range, useful_bytes);
  plan.a_planes = plan.a_code.count;
  plan.b_planes = plan.b_code.count;
  plan.outputs = lesser(plan.a_planes + plan.b_planes - 1, useful_bytes);
  for (int weight = 0; weight < plan.outputs; ++weight) {
    plan.int8_products += Diagonal::of(weight, plan.a_planes, plan.b_planes).length;
  }
  const int64_t max_depth = max_plane_depth / lesser(plan.a_planes, plan.b_planes) / 128 * 128;
  if (task.rates.fuses_planes && useful_bytes <= 4) plan.form = PlanesJob::Form::folded;
  plan.skips_join = task.out_suits_planes && plan.joined() == 1 && !plan.has_offsets() &&
                    !plan.checked && !task.is_partial;
  fit_tiles(plan, task, {max_plane_lines, max_depth, max_plane_lines});
}

ProductPlan plan_scheme(const ProductTask& task, const Range& a, const Range& b, Scheme scheme) {
  const ProductBound bound(a, b, task.size.k);
  const auto [checked, words, direct_words, useful_bytes] =
      sums_for(a, b, task.size.k, task.out, task.wraps, task.is_partial);
  ProductPlan plan{
      .scheme = scheme, .checked = checked, .words = words, .a_range = a, .b_range = b};

  if (scheme == Scheme::direct) {
    plan.words = direct_words;
    fit_tiles(plan, task, {max_direct_lines, task.size.k, max_direct_lines});
  } else if (scheme == Scheme::float64 && bound.fits_doubles()) {
    fit_tiles(plan, task, {max_blas_extent, max_blas_extent, max_blas_extent});
  } else if (scheme == Scheme::digits) {
    use_digits(plan, task, useful_bytes);
  } else if (scheme == Scheme::residues) {
    const ProductBound tile_bound(a, b, lesser(task.size.k, max_plane_depth));
    use_residues(plan, task, moduli_for(tile_bound.largest()));
  }
  return plan;
}

}  // namespace

Sums sums_for(const Range& a, const Range& b, int64_t k, DType out, bool wraps, bool is_partial) {
  const ProductBound bound(a, b, k);
  const bool is_bool = out == DType::boolean;
  const bool checked = !wraps && !is_bool && (is_partial || !bound.fits(out));
  // Unless the whole value matters, arithmetic may wrap at the result's width.
  const bool needs_whole_value = checked || is_bool;
  const int words = needs_whole_value ? bound.words() : 1;
  const int useful_bytes = needs_whole_value ? 8 * words : size_of(out);
  return {checked, words, useful_bytes <= 4 || bound.fits(DType::int32) ? 0 : words, useful_bytes};
}

std::string_view name_of(Scheme scheme) { return scheme_names[static_cast<int>(scheme)]; }

Scheme parse_scheme(std::string_view name) {
  const auto* found = std::ranges::find(scheme_names, name);
  if (found == scheme_names.end()) {
    throw ValueError(
        fmt::format("scheme '{}' is not one of {}", name, fmt::join(scheme_names, ", ")));
  }
  return static_cast<Scheme>(found - scheme_names.begin());
}

ProductPlan plan_integers(const ProductTask& task, const Range& a, const Range& b,
                          std::optional<Scheme> scheme) {
  ProductPlan best = plan_scheme(task, a, b, scheme.value_or(Scheme::direct));
  if (scheme || task.stops_at_true_terms) return best;
  // Every other scheme takes at least three steps.
  if (best.seconds <= 3 * task.rates.pass(0)) return best;
  for (const Scheme other : integer_schemes) {
    if (other == Scheme::direct) continue;
    const ProductPlan plan = plan_scheme(task, a, b, other);
    if (plan.seconds < best.seconds) best = plan;
  }
  return best;
}

ProductPlan plan_native(const ProductTask& task) {
  ProductPlan plan{.scheme = Scheme::native};
  // A dot product has no leading dimension to keep in range.
  const int64_t max_depth = task.size.m * task.size.n == 1 ? 8 * max_blas_extent : max_blas_extent;
  fit_tiles(plan, task, {max_blas_extent, max_depth, max_blas_extent});
  return plan;
}

ProductPlan plan_float_residues(const ProductTask& task, int moduli_count) {
  const double capacity = residue_capacity(moduli_count);
  const double limit = std::sqrt(capacity);
  const auto largest = static_cast<Int128>(limit) + 1;
  ProductPlan plan{.scheme = Scheme::residues,
                   .words = capacity < 0x1p63 ? 1 : 2,
                   .a_range = {-largest, largest},
                   .b_range = {-largest, largest}};
  use_residues(plan, task, moduli_count);
  return plan;
}

double scan_seconds(const ProductTask& task) {
  const auto [m, k, n] = task.size;
  const Rates& rates = task.rates;
  if (!is_float(task.out)) {
    const auto bytes = static_cast<double>(k * (m * size_of(task.a) + n * size_of(task.b)));
    return rates.pass(0) + rates.pass(bytes) + rates.wait;
  }
  const auto elements = static_cast<double>(k * (m + n));
  const double pass = rates.pass(elements * size_of(task.out), 2 * elements / rates.plane_elements);
  return 2 * pass + rates.step + rates.wait;
}

bool is_worth_guarding(const ProductTask& task, const ProductPlan& native) {
  const double scan = scan_seconds(task);
  if (task.is_partial || scan > 0.09 * native.seconds + 20e-6 || scan > native.seconds)
    return false;
  return scan + plan_float_residues(task, usual_moduli(task.out)).seconds < 0.9 * native.seconds;
}

double predict_product(const ProductTask& task, const Range& a, const Range& b) {
  if (is_float(task.out)) {
    const ProductPlan native = plan_native(task);
    if (!is_worth_guarding(task, native)) return native.seconds;
    return scan_seconds(task) + plan_float_residues(task, usual_moduli(task.out)).seconds;
  }
  return lesser(plan_halving(task, plan_integers(task, range_of(task.a), range_of(task.b))).seconds,
                scan_seconds(task) + plan_integers(task, a, b).seconds);
}

}  // namespace breakeven
