#include "plan/strassen_plan.hpp"

namespace breakeven {
namespace {

double wrapping_seconds(ProductTask task, const Extents& size) {
  task.size = size;
  return plan_strassen(task, plan_integers(task, range_of(task.a), range_of(task.b))).seconds;
}

}  // namespace

bool allows_strassen(const ProductTask& task, const ProductPlan& plan) {
  const auto matches = [&](DType type) {
    return (is_signed_integer(type) || is_unsigned_integer(type)) &&
           size_of(type) == size_of(task.out);
  };
  return matches(task.a) && matches(task.b) && matches(task.out) && !plan.checked &&
         !task.is_partial && task.batch.count == 1;
}

int64_t strassen_bytes(const Extents& size, DType type) {
  const auto [m, k, n] = size;
  return (4 * (k / 2) * (n / 2) + m / 2 * greater(4 * (k / 2), 3 * (n / 2))) * size_of(type);
}

StrassenPlan plan_strassen(const ProductTask& task, const ProductPlan& plan) {
  const StrassenPlan none{0, plan.seconds};
  const auto [m, k, n] = task.size;
  if (lesser(m, lesser(k, n)) / 2 < task.rates.architecture->least_strassen_half ||
      !allows_strassen(task, plan))
    return none;

  ProductTask half = task;
  half.size = {m / 2, k / 2, n / 2};
  half.a = half.b = integer_dtype(size_of(task.out), true);
  half.wraps = true;
  half.out_suits_planes = task.out_suits_planes && n % task.rates.architecture->plane_lines == 0;
  half.scratch_limit -= strassen_bytes(task.size, task.out);
  if (half.scratch_limit < 0) return none;
  const auto pass = [&](int quarters, int64_t rows, int64_t cols) {
    return task.rates.pass(quarters / 4.0 * static_cast<double>(rows * cols * size_of(task.out)));
  };
  const StrassenPlan inner =
      plan_strassen(half, plan_integers(half, range_of(half.a), range_of(half.b)));
  double seconds = 7 * inner.seconds + pass(8, m, k) + pass(8, k, n) + pass(11, m, n);
  if (k % 2 == 1) seconds += 4 * (wrapping_seconds(half, {m / 2, 1, n / 2}) + pass(3, m, n));
  if (m % 2 == 1) seconds += wrapping_seconds(half, {1, k, n});
  if (n % 2 == 1) seconds += wrapping_seconds(half, {m, k, 1});
  return seconds < 0.98 * plan.seconds ? StrassenPlan{inner.steps + 1, seconds} : none;
}

}  // namespace breakeven
