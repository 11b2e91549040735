// Takes a product with data in host memory through a GPU, in pieces.
#pragma once

#include "engine/product.hpp"

namespace breakeven {

/// `places` are those of a, b and out: the host, or this GPU. Returns what Backend::finish does.
int64_t stream_product(GpuBackend& gpu, ProductEngine& engine, const Product& product,
                       const std::array<Location, 3>& places, const Options& options);

}  // namespace breakeven
