// A user's file, and the builds of one kernel in it.
#pragma once

#include <future>
#include <list>

#include <breakeven/questions.hpp>
#include "core/files.hpp"
#include "tune/search/space.hpp"
#include "tune/source/compiler.hpp"

namespace breakeven::tuning {

struct Found {
  const Source* source;
  const Function* function;
};

class SourceFile {
 public:
  /// Throws FileError, also where there is no kernel.
  explicit SourceFile(const KernelFile& request);

  /// `name` is empty for all, or NAME or NAME:LINE, perhaps with template arguments.
  std::vector<Found> find(const std::string& name, bool is_kernel) const;

  const std::list<Source>& sources() const { return sources_; }

  /// Throws a ValueError that lists the choices, unless there is exactly one.
  Found find_one(const std::string& name, bool is_kernel) const;

 private:
  std::string path_;
  std::list<Source> sources_;
};

class Program {
 public:
  /// Starts to compile the CPU function, and to check the rest of the file. Long waits call `poll`.
  Program(const KernelFile& request, const SourceFile& file, Found kernel, int capability,
          std::function<void()> poll);
  ~Program();
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  const Function& function() const { return *kernel_.function; }
  std::optional<DType> element_type(const std::string& variable) const {
    return kernel_.source->element_type(variable);
  }
  std::string folder() const { return folder_.path(); }
  const std::vector<Parameters>& combinations() const { return combinations_; }

  /// The kernel's name, with its template arguments.
  std::string instance(const Parameters& parameters) const;
  /// The parameters that are macros, as NAME=VALUE.
  std::vector<std::string> swept_macros(const Parameters& parameters) const;

  /// Starts to compile, unless the same source has been. Returns whether it is new.
  bool prepare(const Parameters& parameters);
  /// Throws the compiler's FileError.
  const Compiled& build(const Parameters& parameters);
  bool is_prepared(const Parameters& parameters) const {
    return builds_.contains(key_of(parameters));
  }

  /// Null where there is none.
  const Function* cpu_function() const { return cpu_; }
  const Compiled& cpu_build() { return await(cpu_build_); }
  bool is_cpu_parallel() const { return is_cpu_parallel_; }

  /// On the host code that is left out.
  std::vector<std::string> notes();

 private:
  template <class Value>
  const Value& await(const std::shared_future<Value>& future) const {
    while (future.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) poll_();
    return future.get();
  }

  std::vector<std::string> macros(const Parameters& parameters) const;
  std::string key_of(const Parameters& parameters) const;
  bool is_template_parameter(const std::string& name) const;

  const KernelFile& request_;
  Found kernel_;
  std::function<void()> poll_;
  TemporaryFolder folder_;
  Compiler compiler_;
  std::vector<Parameters> combinations_;
  Source::Extract extract_;
  std::set<std::string> macro_names_;
  const Function* cpu_ = nullptr;
  bool is_cpu_parallel_ = false;
  std::shared_future<Compiled> cpu_build_;
  std::shared_future<std::string> whole_file_error_;
  std::map<std::string, std::shared_future<Compiled>> builds_;
};

}  // namespace breakeven::tuning
