// A workload's arrays in ordinary memory, in pinned memory and on the GPU, each made when first
// used.
#pragma once

#include "measure/lab.hpp"
#include "measure/trials.hpp"
#include "measure/workload.hpp"

namespace breakeven::measure {

class Stage {
 public:
  /// Both must outlive it, and it must outlive its trials.
  Stage(Lab& lab, const Workload& workload,
        std::function<Buffer(const View& like)> allocate_on_gpu = nullptr)
      : lab_(lab), workload_(workload), allocate_on_gpu_(std::move(allocate_on_gpu)) {}

  /// Those that a run of this scope starts from.
  Arrays arrays(Scope scope);

  /// Some systems, such as WSL 2, pin little memory. `unpinned` is the record that says so.
  bool can_pin();
  Record unpinned(const std::string& variant) const;

  /// With the poisoning, the cold cache and the check that suit the scope.
  Trial trial(const std::string& variant, Scope scope, std::function<Sample()> run);

  /// A variant on this scope's arrays. A kernel gets cudaMemcpy and a wait around it, as needed.
  Trial trial(const Variant& variant, Scope scope);

  /// Moves what is read up to the GPU, or what is written down. It is complete on return.
  void move(Scope host, bool is_upload, bool is_staged);

  /// Puts back what a run has overwritten of its inputs.
  void restore(Scope scope);
  void poison_outputs(Scope scope);
  /// Before a guest's run, our own threads stay asleep.
  void empty_caches(Scope scope, bool is_for_guest = false);
  /// In host memory, once a run has ended.
  Arrays results(Scope scope);

 private:
  bool fits_cache(Scope scope) const;

  Lab& lab_;
  const Workload& workload_;
  std::array<std::vector<View>, 3> views_;
  std::function<Buffer(const View&)> allocate_on_gpu_;
  std::string pinning_failure_;
  std::vector<Array> owned_;
  std::vector<Buffer> buffers_;
};

}  // namespace breakeven::measure
