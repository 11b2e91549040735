#pragma once

#include "cuda/gpu.hpp"
#include "engine/product.hpp"

namespace breakeven {

/// The pieces in which a product with data in host memory goes through a GPU: enough to overlap
/// copies with arithmetic, and small enough that two of them fit in `memory`.
Extents choose_pieces(const ConstView& a, const ConstView& b, const View& out, int64_t memory);

/// out = a x b^T, where each has two axes and lies on the host or on this GPU. Returns what
/// Backend::finish does.
int64_t stream_product(cuda::GpuBackend& gpu, ProductEngine& engine, const ConstView& a,
                       const ConstView& b, const View& out, const Numbering& numbering,
                       const Options& options);

}  // namespace breakeven
