// The one driver of products, over either back end: scan, plan, then run tile by tile.
#pragma once

#include <breakeven/options.hpp>

#include "backend/backend.hpp"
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
  Batch batch;
};

class ProductEngine {
 public:
  ProductEngine(Backend& backend, const Rates& rates, int64_t memory_limit, const Options& options)
      : backend_(backend), rates_(rates), memory_limit_(memory_limit), options_(options) {}

  /// The work may still be queued on return. Backend::finish tells of overflow.
  void multiply(const Product& product);

  /// Fills in the options' explanation without multiplying.
  void explain(const Product& product);

  /// The time that a product should take at the engine's rates. Its back end samples the operands.
  double predict(const Product& product);

 private:
  struct Prepared;

  bool is_settled_early(const Product& product);
  Prepared start(const Product& product, const Options& options, int64_t memory_limit) const;
  Prepared prepare(const Product& product, bool may_guess);
  void scan_integers(Prepared& prepared, bool may_guess);
  std::array<Range, 2> scan_stacks(const Product& product);
  void guard_floats(Prepared& prepared);
  void plan(Decision& decision) const;

  /// False where a guess proves wrong, and the result is not yet complete.
  bool run(Prepared& prepared);
  bool run_strassen(Prepared& prepared);
  bool run_tiles(Prepared& prepared);
  void poll(double seconds);

  Backend& backend_;
  Rates rates_;
  int64_t memory_limit_;
  const Options& options_;
  double unpolled_seconds_ = 0;
};

}  // namespace breakeven
