// Gives each parameter of a kernel a value, from what the user says and from its code.
#pragma once

#include <breakeven/questions.hpp>
#include "tune/ptx/footprint.hpp"
#include "tune/source/compiler.hpp"

namespace breakeven::tuning {

/// A plan in the making. Nothing that is ambiguous is guessed: it becomes a doubt.
class Arguments {
 public:
  /// Reads --size, --arg and --expect. Data goes into files in `folder`.
  Arguments(const KernelFile& request, const Function& function, const Compiled& compiled,
            const std::string& folder);

  /// Sets the lengths and directions that are still open, and then the sizes.
  void learn(const Footprint::Reaches& reaches, const Setting& setting, bool is_guarded);

  /// Each says which flag to add.
  const std::vector<std::string>& doubts() const { return doubts_; }

  /// A parameter's meaning, in words.
  std::string describe(size_t parameter) const;

  Plan plan;

 private:
  void bind_sizes();
  void bind_positional_sizes(const std::vector<std::string>& names);
  void apply(size_t parameter, std::string_view spec);
  void give(size_t parameter, const ConstView& values);
  void expect(std::string_view name, const ConstView& values);
  std::string store(const Argument& argument, const ConstView& values, const char* role) const;
  void learn_buffer(size_t parameter, const Footprint::Reach& reach, bool is_complete,
                    bool is_guarded);
  void choose_sizes(const Setting& setting);
  size_t find(std::string_view name) const;
  bool is_open_integer(size_t parameter) const;

  const KernelFile& request_;
  const Function& function_;
  const Compiled& compiled_;
  std::vector<std::string> doubts_;
  std::vector<std::string> origins_;  ///< of each number's value, in words
  std::set<size_t> directed_;         ///< buffers whose direction the user has set, like filled_
  std::set<size_t> filled_;
};

}  // namespace breakeven::tuning
