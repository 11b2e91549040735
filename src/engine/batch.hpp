// A stack of small products as one job.
#pragma once

#include <breakeven/options.hpp>

#include "plan/product_plan.hpp"

namespace breakeven {

/// out[i] = a[i] x b[i]^T. Each view has three axes, and lies on the host or on the job's device.
struct BatchedProduct {
  ConstView a;
  ConstView b;
  View out;
  int64_t first_number = 0;  ///< of the entries, as the user's whole result counts them
  int64_t number_step = 0;   ///< from one matrix to the next
  bool is_triangle = false;  ///< as for a Product
};

/// Whether products of this size are too small to repay a plan each.
bool suits_batch(const Extents& size, DType result, bool is_gpu);

double predict_batch(const Extents& size, int64_t count, DType result, const Rates& rates);

/// Returns what Backend::finish does.
int64_t run_batch(Location device, const BatchedProduct& product, const Rates& rates,
                  const Options& options);

}  // namespace breakeven
