// How to call a user's kernel: all that the worker is told.
#pragma once

#include <breakeven/dtype.hpp>

#include <algorithm>
#include "cuda/instruments.hpp"
#include "tune/expression.hpp"

namespace breakeven::tuning {

using Sizes = std::vector<std::pair<std::string, int64_t>>;
using Parameters = std::vector<std::pair<std::string, std::string>>;
using Formulas = std::array<std::string, 3>;

/// How a user's code holds what are float32 values to everything else here.
enum class Narrowing : char { none, float16, bfloat16 };

struct Argument {
  std::string name;
  DType dtype = DType::uint8;
  std::string value;  ///< a formula for a number, or for a buffer's length
  bool is_buffer = false;
  int components = 1;  ///< numbers in each element, such as 4 for float4
  bool is_read = false;
  bool is_written = false;
  std::string fill = "random";  ///< or normal, index, a formula, or LOW..HIGH
  bool is_sorted = false;       ///< such a range
  std::string reduce;           ///< sum, min or max, where only that is compared
  std::string data_file;        ///< raw elements, like expected_file
  int64_t given_count = 0;      ///< of numbers, where the user's data sets the length
  std::string expected_file;
  Narrowing narrowing = Narrowing::none;
  std::vector<std::pair<DType, std::string>> members;  ///< of a struct by value, with formulas

  DType stored_dtype() const { return narrowing == Narrowing::none ? dtype : DType::uint16; }
};

struct CpuArgument {
  int argument = -1;  ///< the kernel's that it is, or -1 for a number of its own
  std::string value;
  DType dtype = DType::int32;
};

struct CpuCall {
  std::string name;  ///< empty where there is none
  std::string library;
  std::vector<CpuArgument> arguments;
  CpuArgument result;  ///< the kernel's output that it returns
  bool is_parallel = false;
};

struct Plan {
  std::string kernel;
  std::vector<Argument> arguments;
  std::vector<Argument> constants;  ///< each has its symbol as its value
  Sizes sizes;
  CpuCall cpu;
  bool loops = false;    ///< an output may be a long sum
  double tolerance = 0;  ///< relative, or 0 for one that follows from the terms
  double kernel_timeout = 0;
  double cpu_timeout = 0;
  std::string folder;  ///< for files that outlive a worker

  bool has_reference() const {
    return !cpu.name.empty() ||
           !std::ranges::all_of(arguments, &std::string::empty, &Argument::expected_file);
  }
};

struct Setting {
  std::string cubin;
  std::string ptx;
  std::string entry;
  int alignment = 1;  ///< that the kernel's widest access needs
  Parameters parameters;
  std::array<int64_t, 3> block{1, 1, 1};
  Formulas grid{"1", "1", "1"};
  std::string shared = "0";
  Sizes constants;  ///< the symbols that this build needs filled, and their bytes
};

/// The sizes, and the parameters that are numbers.
Variables variables_of(const Sizes& sizes, const Parameters& parameters);
void set_extents(Variables& variables, const char* name, const std::array<int64_t, 3>& extents);

/// A setting at some sizes.
struct Binding {
  Binding(const Sizes& sizes, const Setting& setting);

  /// A buffer's length in numbers.
  int64_t count_of(const Argument& buffer) const;

  Variables variables;  ///< with block.x, grid.x and so on
  cuda::Geometry geometry;
};

/// The bytes of a parameter that is no buffer. A struct's members lie as C lays them out.
std::vector<uint8_t> bytes_of(const Argument& argument, const Variables& variables);

uint16_t narrowed(float value, Narrowing narrowing);
float widened(uint16_t bits, Narrowing narrowing);

/// The ends of a fill that is a range. Throws ValueError.
std::optional<std::pair<double, double>> range_of_fill(const Argument& argument,
                                                       const Variables& variables);

/// A number as a parameter of this type holds it. Throws ValueError where it does not fit.
uint64_t bits_of(const std::string& name, const std::string& formula, DType dtype,
                 const Variables& variables);

}  // namespace breakeven::tuning
