// From a compiled kernel and the user's flags to a plan and the settings to try.
#pragma once

#include "tune/arguments.hpp"
#include "tune/source/program.hpp"

namespace breakeven::tuning {

/// A setting whose kernel may not have been compiled yet.
struct Candidate {
  size_t combination = 0;
  size_t block = 0;
  size_t grid = 0;
};

class Analysis {
 public:
  /// `multiprocessors` sizes the grids of a grid-stride loop.
  Analysis(const KernelFile& request, Program& program, int multiprocessors);

  const Plan& plan() const { return arguments_.plan; }
  const std::vector<std::string>& doubts() const { return doubts_; }
  bool is_guarded() const { return shapes_.at(&build_).is_guarded; }

  /// Sets the section's assumptions, and adds notes.
  void describe(Section& section);

  /// The likeliest first.
  std::vector<Candidate> candidates() const;
  /// For the search.
  std::vector<double> coordinates(const Candidate& candidate) const;
  const Parameters& parameters(const Candidate& candidate) const {
    return program_.combinations()[candidate.combination];
  }

  /// Throws where the kernel does not compile with these parameters, or its launch is then unclear.
  Setting setting(const Candidate& candidate);

  Setting first_setting() { return setting({first_}); }

  /// Changes with the source, its headers, the flags and the data.
  size_t fingerprint();

 private:
  /// What one build's code says of its launch. What is left empty is unclear.
  struct Shape {
    std::optional<ptx::Index> block;  ///< where the code fixes it
    Formulas grid{"1", "1", "1"};
    std::array<bool, 3> strides{};
    std::string shared = "0";
    bool is_guarded = true;
    std::optional<Footprint::Reaches> reaches;
    std::array<Footprint::Coverage, 3> coverage;
    std::string doubt;
  };

  Shape find_shape(const Compiled& build, const Parameters& parameters, bool wants_reaches) const;
  const Shape& shape_of(const Parameters& parameters);
  ptx::Index block_of(size_t choice, const Parameters& parameters) const;
  Formulas grid_of(size_t choice, const Shape& shape) const;
  void check_at_real_size(const Shape& shape, const Parameters& parameters);
  void add_dividing_blocks();

  const KernelFile request_;
  Program& program_;
  size_t first_ = 0;  ///< the first combination that compiles
  const Compiled& build_;
  Arguments arguments_;
  std::vector<Formulas> blocks_;  ///< empty where the code fixes it
  std::vector<Formulas> grids_;   ///< the user's
  std::vector<int64_t> grid_limits_ = {0};
  std::map<const Compiled*, Shape> shapes_;
  std::vector<std::string> doubts_;
};

}  // namespace breakeven::tuning
