// One of breakeven's own operations with its data, as a workload.
#pragma once

#include <breakeven/call.hpp>
#include "measure/lab.hpp"
#include "measure/random_data.hpp"
#include "measure/workload.hpp"

namespace breakeven::measure {

/// How a textbook kernel is launched.
struct TextbookLaunch {
  int64_t x = 256;
  int64_t y = 1;
  int per_thread = 1;  ///< 0 gives each thread a row of a product
};

struct Problem {
  Call call;  ///< on dense arrays in ordinary memory
  std::vector<Array> owned;
  std::optional<TextbookLaunch> launch;  ///< by default 256, or 16 x 16 for a product
  bool has_baselines = true;
  bool has_unoptimised_loop = false;  ///< for add of int32
  bool is_cpu_only = false;
  std::optional<Guest> guest;

  /// On seeded data. `shape` is m, k and n for a product. Integers are small enough not to
  /// overflow.
  static Problem random(Op op, const Dims& shape, DType dtype,
                        std::optional<Fill> fill = std::nullopt);

  /// On the user's arrays, which are copied unless they are dense on the host.
  static Problem of(const Call& call);

  /// The same on about this share of the first axis.
  Problem leading(double share) const;

  /// About this share of a product. Libraries work in tiles, so theirs is as near a cube as may be.
  /// A plain loop gets whole rows of the result, or the start of one.
  Problem block(double share, bool is_tiled) const;

  Dims shape() const;
  DType dtype() const;

  /// Whether the textbook versions apply: one type, no broadcasting, and a sum of everything.
  bool is_plain() const;

  /// Such as "add of 1,000 int32 values".
  std::string title() const;
};

/// The shape that a size means for an operation. Throws ValueError.
Dims shape_for(Op op, const Size& size);

/// The bytes of an operation's arrays.
double bytes_for(Op op, const Dims& shape, DType dtype);

/// The shape, cut until it fits the free memory. A cut is added to the notes.
Dims fitted(const Lab& lab, Op op, const Dims& shape, DType dtype, std::vector<std::string>& notes);

Workload workload_of(Lab& lab, const Problem& problem);

}  // namespace breakeven::measure
