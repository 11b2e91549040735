// Gives each parameter of a kernel a value, from what the user says and from its code.
#pragma once

#include <breakeven/questions.hpp>
#include "tune/ptx/footprint.hpp"
#include "tune/source/program.hpp"

namespace breakeven::tuning {

/// A plan in the making. Nothing that is ambiguous is guessed: it becomes a doubt.
class Arguments {
 public:
  /// Reads --size, --arg and --expect. Data goes into files in the program's folder.
  Arguments(const KernelFile& request, const Program& program, const Compiled& compiled);

  /// Sets the lengths and directions that are still open, and then the sizes.
  void learn(const Footprint::Reaches& reaches, const Setting& setting, bool is_guarded);

  /// Each says which flag to add.
  const std::vector<std::string>& doubts() const { return doubts_; }

  /// A parameter's meaning, in words.
  std::string describe(size_t parameter) const;
  static std::string contents_of(const Argument& buffer);

  Plan plan;

 private:
  void set_constants_apart();
  void bind_sizes();
  void bind_positional_sizes(const std::vector<std::string>& names);
  bool is_struct(size_t parameter) const;
  void set_members(size_t parameter, std::string_view spec);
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
  std::vector<Type> types_;  ///< of the parameters, then of the constants
  std::vector<std::string> doubts_;
  std::vector<std::string> origins_;  ///< of each number's value, in words
  std::set<size_t> directed_;         ///< buffers whose direction the user has set, like filled_
  std::set<size_t> filled_;
};

}  // namespace breakeven::tuning
