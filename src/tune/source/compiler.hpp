// Compiles parts of a user's file with nvcc.
#pragma once

#include <atomic>
#include <breakeven/dtype.hpp>
#include <filesystem>
#include <optional>

#include "tune/plan.hpp"
#include "tune/ptx/ptx.hpp"
#include "tune/source/source.hpp"

namespace breakeven::tuning {

/// What the compiler says of a parameter, or of a pointer's element.
struct Type {
  bool is_pointer = false;
  bool is_const = false;
  std::optional<DType> dtype;  ///< of a number, or of the components of a vector such as float4
  int bytes = 0;
  std::optional<double> default_value;
  Narrowing narrowing = Narrowing::none;
};

struct Compiled {
  std::vector<Type> parameters;
  Type result;
  std::string binary;  ///< a kernel's cubin, or a CPU function's library
  std::string ptx_file;
  ptx::Kernel kernel;
  std::vector<std::string> absent_headers;
  std::size_t fingerprint = 0;  ///< of the code, its headers and the flags
};

/// The C symbol of a CPU function's library: void(void** arguments, void* result).
constexpr const char* cpu_entry = "breakeven_call";

/// Its functions may run on several threads at once. They throw a FileError with nvcc's messages.
class Compiler {
 public:
  /// `capability` is 90 for 9.0.
  Compiler(std::filesystem::path folder, const std::vector<std::string>& include_folders,
           int capability);

  /// `name` is the function's, with any template arguments. Each macro is NAME=VALUE or NAME.
  Compiled kernel(const std::string& text, const Function& function, const std::string& name,
                  const std::vector<std::string>& macros);
  Compiled cpu_function(const std::string& text, const Function& function, const std::string& name,
                        const std::vector<std::string>& macros);

  /// Builds a whole program as plain nvcc would, and returns its path. `text` is as for the others.
  std::string program(const std::string& text, const std::vector<std::string>& macros);

  /// The first error in a whole file, or "".
  std::string first_error(const std::string& text, const std::vector<std::string>& macros);

  /// Ends what is running, which then throws.
  void cancel() { is_cancelled_ = true; }

 private:
  std::string write(const std::string& text, const std::vector<std::string>& macros,
                    bool has_probe = true);
  /// Code may suit only one of the two standards. The errors are those of the first.
  std::string run(const std::vector<std::string>& arguments, bool prefers_17 = false);
  std::string run_as(int standard, const std::vector<std::string>& arguments);
  Compiled describe(const std::string& path, const Function& function, std::string& module);

  std::filesystem::path folder_;
  std::vector<std::string> command_;
  std::atomic<int> files_ = 0;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace breakeven::tuning
