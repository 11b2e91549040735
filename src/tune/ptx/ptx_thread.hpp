// Runs one thread of a kernel on the CPU, to see which addresses it touches. Nothing is read or
// written: what comes from memory is unknown, and a branch on that is followed both ways.
#pragma once

#include <functional>
#include <optional>

#include "cuda/instruments.hpp"
#include "tune/ptx/ptx.hpp"

namespace breakeven::tuning::ptx {

using Index = std::array<std::int64_t, 3>;

/// The value to give a pointer parameter, so that its accesses can be told from the others'.
constexpr std::uint64_t address_of(int parameter) {
  return static_cast<std::uint64_t>(parameter + 1) << 56;
}

struct Access {
  static constexpr int shared = -1;

  int parameter;        ///< or `shared`, for dynamic shared memory
  bool is_known;        ///< else the index comes from data, and the offset means nothing
  std::int64_t offset;  ///< in bytes
  int bytes;
  Opcode opcode;
  bool is_certain;  ///< no branch on data led here
};

struct Launch {
  const Kernel& kernel;
  std::vector<std::uint64_t> parameters;
  cuda::Geometry geometry;
};

/// Calls `visit` for each access until it returns false. Returns the steps taken, which are
/// `most_steps` if the thread was cut short.
std::int64_t run_thread(const Launch& launch, const Index& block, const Index& thread,
                        std::int64_t most_steps, const std::function<bool(const Access&)>& visit);

/// Instructions, by the unit that runs them.
struct Arithmetic {
  double float32 = 0;
  double float64 = 0;
  double int32 = 0;  ///< products alone, like int64
  double int64 = 0;
};

/// On a thread's longest path. Empty where data decide how often a loop turns, or it is very long.
std::optional<Arithmetic> count_arithmetic(const Launch& launch, const Index& block,
                                           const Index& thread);

}  // namespace breakeven::tuning::ptx
