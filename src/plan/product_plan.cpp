#include "plan/product_plan.hpp"

#include <algorithm>

#include "plan/product_cost.hpp"
#include "plan/strassen_plan.hpp"

namespace breakeven {
namespace {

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
  choose_form(plan, task, PlaneForm::residues);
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
  if (useful_bytes <= 4) choose_form(plan, task, PlaneForm::folded);
  plan.skips_join = task.out_suits_planes && plan.joined() == 1 && !plan.has_offsets() &&
                    !plan.checked && !task.is_partial;
  fit_tiles(plan, task, {max_plane_lines, max_depth, max_plane_lines});
}

ProductPlan plan_scheme(const ProductTask& task, const Range& a, const Range& b, Scheme scheme) {
  const ProductBound bound(a, b, task.size.k);
  const bool is_bool = task.out == DType::boolean;
  const bool checked = !task.wraps && !is_bool && (task.is_partial || !bound.fits(task.out));
  // Unless the whole value matters, arithmetic may wrap at the result's width.
  const bool needs_whole_value = checked || is_bool;
  const int words = needs_whole_value ? bound.words() : 1;
  const int useful_bytes = needs_whole_value ? 8 * words : size_of(task.out);
  ProductPlan plan{
      .scheme = scheme, .checked = checked, .words = words, .a_range = a, .b_range = b};

  if (scheme == Scheme::direct) {
    if (useful_bytes <= 4 || bound.fits(DType::int32)) plan.words = 0;
    fit_tiles(plan, task, {max_direct_lines, task.size.k, max_direct_lines});
  } else if (scheme == Scheme::float64 && bound.fits_doubles() && task.out_is_tall) {
    fit_tiles(plan, task, {max_blas_extent, max_blas_extent, max_blas_extent});
  } else if (scheme == Scheme::digits && task.batch.count == 1) {
    use_digits(plan, task, useful_bytes);
  } else if (scheme == Scheme::residues && task.batch.count == 1) {
    const ProductBound tile_bound(a, b, lesser(task.size.k, max_plane_depth));
    use_residues(plan, task, moduli_for(tile_bound.largest()));
  }
  return plan;
}

}  // namespace

std::string_view name_of(Scheme scheme) {
  constexpr std::array names = {"direct", "float64", "digits", "residues", "native"};
  return names[static_cast<int>(scheme)];
}

MultiplyJob ProductPlan::job(const ProductTask& task, const ConstMatrix& a, const ConstMatrix& b,
                             const Epilogue& epilogue, const Batch& batch) const {
  using enum MultiplyJob::Operands;
  constexpr Range narrow = range_of(DType::int32);
  return {{a, b, words, epilogue},
          scheme == Scheme::direct ? integers : (outputs > 0 ? planes : floats),
          batch,
          narrow.contains(a_range) && narrow.contains(b_range),
          scheme == Scheme::native && !epilogue.carry.is_first,
          task.is_triangle && a.data == b.data,
          task.needs_library,
          scheme == Scheme::residues,
          form};
}

ProductPlan plan_integers(const ProductTask& task, const Range& a, const Range& b,
                          std::optional<Scheme> scheme) {
  ProductPlan best = plan_scheme(task, a, b, scheme.value_or(Scheme::direct));
  if (scheme) return best;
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
    return rates.pass(0) + rates.pass(static_cast<double>(task.operand_bytes())) + rates.wait;
  }
  const auto elements = static_cast<double>(k * (m + n));
  const double pass = rates.pass(elements * size_of(task.out), 2 * elements / rates.plane_elements);
  return 2 * pass + rates.step + rates.wait;
}

bool is_worth_guarding(const ProductTask& task, const ProductPlan& native) {
  const double scan = scan_seconds(task);
  if (task.is_partial || task.batch.count > 1 || scan > 0.09 * native.seconds + 20e-6 ||
      scan > native.seconds)
    return false;
  return scan + plan_float_residues(task, usual_moduli(task.out)).seconds < 0.9 * native.seconds;
}

double predict_product(const ProductTask& task, const Range& a, const Range& b) {
  if (is_float(task.out)) {
    const ProductPlan native = plan_native(task);
    if (!is_worth_guarding(task, native)) return native.seconds;
    return scan_seconds(task) + plan_float_residues(task, usual_moduli(task.out)).seconds;
  }
  return lesser(
      plan_strassen(task, plan_integers(task, range_of(task.a), range_of(task.b))).seconds,
      scan_seconds(task) + plan_integers(task, a, b).seconds);
}

}  // namespace breakeven
