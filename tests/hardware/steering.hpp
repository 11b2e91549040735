// Leads the planner to a scheme or kernel, by what it is told of the hardware.
#pragma once

#include "ops/hardware.hpp"

namespace breakeven {

struct Steering {
  std::string scheme;   ///< for floats, the guard may still refuse "residues"
  std::string kernel;   ///< goes first in its table
  std::string without;  ///< a kernel that is left out
  std::optional<int64_t> scratch_limit;
  std::optional<int64_t> least_strassen_half;  ///< Strassen's rule then pays down to it
  bool guesses = false;                        ///< at integers' ranges, at any size
  bool guard = true;                           ///< without it, all floats seem well behaved
};

/// Stands between breakeven and the hardware in use, for as long as it lives. One at a time.
class Steered final : public Hardware {
 public:
  explicit Steered(Steering steering);
  ~Steered() override { use_hardware(&base_); }

  const cuda::Inventory& gpus() override { return base_.gpus(); }
  bool is_started() override { return base_.is_started(); }
  std::unique_ptr<Backend> open(Location device, void* stream) override;
  Buffer allocate_array(int index, int64_t bytes) override {
    return base_.allocate_array(index, bytes);
  }
  Buffer allocate_pinned(int64_t bytes) override { return base_.allocate_pinned(bytes); }
  bool is_pinned(const ConstView& view) override { return base_.is_pinned(view); }

  Rates rates(Location device) override;
  int64_t scratch_limit(Location device) override {
    return steering_.scratch_limit.value_or(base_.scratch_limit(device));
  }

 private:
  struct Table {
    std::vector<ProductKernel> kernels;
    Architecture architecture;
  };
  void fill(Table& table, const Architecture& real) const;

  Hardware& base_ = hardware();
  Steering steering_;
  std::array<Table, 2> tables_{};  ///< the CPU's and a GPU's
};

}  // namespace breakeven
