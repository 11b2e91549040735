// The one driver of products, over either back end: scan, plan, then run tile by tile.
#pragma once

#include <breakeven/options.hpp>

#include "plan/decision.hpp"

namespace breakeven {

/// out = a x b^T, all in one back end's memory.
struct Product {
  ConstMatrix a;
  ConstMatrix b;
  Matrix out;
  Numbering numbering;
  Carry carry;  ///< where this is one of several parts of the inner axis
  /// a and b are equal floats, and only what lies after the diagonal in out's memory is needed.
  bool is_triangle = false;
};

/// Lets tests and benchmarks overrule the planner.
struct Overrides {
  std::optional<Scheme> scheme;  ///< for floats, the guard may still refuse
  std::optional<int64_t> scratch_limit;
  bool guard = true;
  std::optional<int> halvings;  ///< where they are exact
  bool guesses = false;         ///< integers' ranges, at any size
};

class ProductEngine {
 public:
  ProductEngine(Backend& backend, const Rates& rates, int64_t memory_limit, const Options& options,
                const Overrides& overrides)
      : backend_(backend),
        rates_(rates),
        memory_limit_(memory_limit),
        options_(options),
        overrides_(overrides) {}

  /// The work may still be queued on return. Backend::finish tells of overflow.
  void multiply(const Product& product);

  /// Fills in the options' explanation without multiplying.
  void explain(const Product& product);

  /// The time that a product should take at these rates. It samples operands in host memory.
  static double predict(const Product& product, const Rates& rates, const Options& options);

 private:
  struct Prepared;

  bool is_settled_early(const Product& product);
  Prepared start(const Product& product, const Options& options, int64_t memory_limit) const;
  Prepared prepare(const Product& product, bool may_guess);
  void scan_integers(Prepared& prepared, bool may_guess);
  void guard_floats(Prepared& prepared);
  void plan(Decision& decision) const;

  /// False where a guess proves wrong, and the result is not yet complete.
  bool run(Prepared& prepared);
  bool run_halves(const Prepared& prepared);
  bool run_tiles(Prepared& prepared);

  Backend& backend_;
  Rates rates_;
  int64_t memory_limit_;
  const Options& options_;
  const Overrides& overrides_;
  double unpolled_seconds_ = 0;
};

}  // namespace breakeven
