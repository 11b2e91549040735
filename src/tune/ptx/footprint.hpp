// Learns how a kernel must be launched, and what it touches, by following a few of its threads at
// small sizes and fitting formulas to what they do.
#pragma once

#include "tune/plan.hpp"
#include "tune/ptx/formulas.hpp"
#include "tune/ptx/ptx_thread.hpp"

namespace breakeven::tuning {

/// Which way a size's name points: 0 along a row, 1 down the rows, 2 through the layers, or -1.
int axis_of_name(std::string_view name);

class Footprint {
 public:
  /// The plan's sizes need only their names. With no `block`, any is taken to suit the kernel.
  Footprint(const ptx::Kernel& kernel, const Plan& plan, const Parameters& parameters,
            const std::optional<ptx::Index>& block);

  /// Whether the code leaves the block's extent to the launch, on every axis that has threads.
  static bool takes_any_block(const ptx::Kernel& kernel);

  /// For a kernel that does not: the block that its indexing implies, if that is clear.
  std::optional<ptx::Index> implied_block() const;

  struct Coverage {
    std::string blocks;
    bool is_guarded = true;    ///< by a bounds check
    bool strides = false;      ///< so any smaller grid does the same work
    bool is_by_stores = true;  ///< else only its loads are checked
  };
  std::optional<Coverage> coverage(int axis) const;
  /// Whether that also holds at the real size: no block beyond the grid would have work.
  bool covers(const Binding& binding, int axis, const Coverage& coverage) const;

  struct Reach {
    Observations elements;  ///< one past the last that is touched
    bool follows_data = false;
    bool reads_first = false;  ///< it reads what it has not written itself
  };
  struct Reaches {
    std::vector<Reach> buffers;  ///< by parameter
    Reach shared;                ///< in bytes
    bool loops = false;
    bool is_complete = true;
  };
  Reaches reaches(const Formulas& grid) const;

 private:
  struct Probe {
    Variables variables;
    ptx::Launch launch;
  };
  struct Strides {
    int64_t block = 0;
    int64_t thread = 0;
  };

  Probe probe_at(const Variables& variables, const ptx::Index& block) const;
  std::optional<int64_t> active_blocks(const Probe& probe, int axis, bool by_stores) const;
  std::optional<Strides> strides(const Probe& probe, int axis) const;
  std::optional<std::string> unguarded_blocks(int axis) const;
  std::string size_along(int axis) const;
  std::vector<std::string> steps_along(int axis) const;
  void explore(const Probe& probe, size_t number, Reaches& reaches) const;

  const ptx::Kernel& kernel_;
  const Plan& plan_;
  std::vector<std::string> size_names_;
  std::vector<Probe> probes_;
};

/// An access outside a buffer that the first or the last thread is sure to make, in words, or "".
std::string certain_overrun(const ptx::Kernel& kernel, const Plan& plan, const Binding& binding);

/// Of a whole launch, judged by a few of its threads. Empty where that cannot be known.
std::optional<ptx::Arithmetic> arithmetic_of(const ptx::Kernel& kernel, const Plan& plan,
                                             const Binding& binding);

}  // namespace breakeven::tuning
