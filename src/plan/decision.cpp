#include "plan/decision.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "core/units.hpp"
#include "plan/product_cost.hpp"
#include "plan/strassen_plan.hpp"

namespace breakeven {
namespace {

using Grounds = Decision::Grounds;

std::string method_of(const Decision& decision) {
  const ProductPlan& plan = decision.plan;
  switch (plan.scheme) {
    case Scheme::direct: return fmt::format("sums are {} bits wide", greater(32, 64 * plan.words));
    case Scheme::float64: return "every sum is under 2^53, where float64 is exact";
    case Scheme::digits:
      return fmt::format("A takes {} and B {}",
                         count_of(decision.is_transposed ? plan.b_planes : plan.a_planes, "digit"),
                         decision.is_transposed ? plan.a_planes : plan.b_planes);
    default: return fmt::format("{} moduli cover every sum", plan.outputs);
  }
}

std::string overflow_of(const Decision& decision) {
  if (decision.task.out == DType::boolean) return "an entry is true where its sum is not zero";
  const std::string_view type = name_of(decision.task.out);
  if (decision.task.wraps) return fmt::format("entries wrap to {}", type);
  if (decision.plan.checked) return fmt::format("each entry is checked against {}", type);
  return fmt::format("no entry can overflow {}", type);
}

std::string integer_reason(const Decision& decision) {
  const ProductPlan& plan = decision.plan;
  const Range& a = decision.is_transposed ? plan.b_range : plan.a_range;
  const Range& b = decision.is_transposed ? plan.a_range : plan.b_range;
  std::string values =
      "a scan of the values would not pay, so their types' full ranges are assumed";
  if (decision.grounds != Grounds::types) {
    values = fmt::format("A {} {}..{} and B {}..{}",
                         decision.grounds == Grounds::guess ? "stays within" : "holds", a.low,
                         a.high, b.low, b.high);
  }
  std::string reason =
      fmt::format("{}; {}; {}", values, method_of(decision), overflow_of(decision));
  if (decision.strassen_steps > 0)
    reason += fmt::format("; Strassen's rule takes {}", count_of(decision.strassen_steps, "step"));
  if (decision.grounds == Grounds::requested) {
    return fmt::format("as requested; {}; {}", method_of(decision), overflow_of(decision));
  }
  std::vector<std::string> times;
  for (const Scheme scheme : integer_schemes) {
    const ProductPlan other = plan_integers(decision.task, plan.a_range, plan.b_range, scheme);
    if (!other.is_possible()) continue;
    times.push_back(fmt::format("{} {}", name_of(scheme), format_seconds(other.seconds)));
  }
  return fmt::format("{}; predicted: {}", reason, fmt::join(times, ", "));
}

std::string float_reason(const Decision& decision) {
  using Kind = GuardVerdict::Kind;
  if (decision.grounds == Grounds::requested) return "as requested";
  if (decision.grounds == Grounds::types) {
    return "at this shape on this device the int8 engine would not repay its guard";
  }
  const int count = decision.verdict.moduli;
  switch (decision.verdict.kind) {
    case Kind::not_scalable:
      return "an operand holds NaN or infinity, or a row or column of extreme magnitude";
    case Kind::may_overflow: return "|A||B| could overflow";
    case Kind::too_uneven:
      return "magnitudes within a row or column are too uneven for the guard to prove the bound";
    default: break;
  }
  const ProductPlan engine = plan_float_residues(decision.task, count);
  return fmt::format(
      "{}; predicted: residues {}, native {}",
      decision.verdict.kind == Kind::lossless
          ? fmt::format("with {} moduli the scaling loses nothing", count)
          : fmt::format("the guard proves an error within sqrt(k) u |A||B| with {} moduli", count),
      engine.is_possible() ? format_seconds(engine.seconds) : "out of memory",
      format_seconds(plan_native(decision.task).seconds));
}

}  // namespace

void describe(const Decision& decision, Explanation& explanation) {
  const ProductPlan& plan = decision.plan;
  explanation.scheme = name_of(plan.scheme);
  explanation.scheme_reason =
      is_float(decision.task.out) ? float_reason(decision) : integer_reason(decision);
  explanation.int8_products = plan.int8_products;
  if (plan.is_possible())
    explanation.tiles +=
        static_cast<int64_t>(tile_counts(decision.task.size, plan.tile).multiply_adds()) *
        ceil_div(decision.task.batch.count, plan.stacked);
  const int64_t halves =
      decision.strassen_steps > 0 ? strassen_bytes(decision.task.size, decision.task.out) : 0;
  explanation.scratch_bytes = std::max({explanation.scratch_bytes, plan.scratch.total(), halves});
}

}  // namespace breakeven
