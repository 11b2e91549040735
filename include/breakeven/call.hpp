// Any one of the operations with its operands, for code that treats them all alike.
#pragma once

#include <breakeven/operations.hpp>
#include <vector>

namespace breakeven {

enum class Op : std::uint8_t { add, increment, sum, matmul };

struct OpTraits {
  enum class Pattern : std::uint8_t { none, elementwise, reduction, product };

  const char* name;
  Pattern pattern;
  int arrays;
  bool takes_number;  ///< in Call::by, and works in place
  const char* numpy_name;
  const char* summary;
  const char* files;  ///< what the command takes
};

/// The one description of each operation.
constexpr OpTraits traits_of(Op op) {
  using enum OpTraits::Pattern;
  switch (op) {
    case Op::add: return {"add", elementwise, 2, false, "add", "Add two matrices", "A and B"};
    case Op::increment:
      return {"increment",
              elementwise,
              1,
              true,
              "add",
              "Add a number to every entry",
              "A, which stays as it is unless -o names it"};
    case Op::sum: return {"sum", reduction, 1, false, "sum", "Sum the entries", "A"};
    case Op::matmul:
      return {"matmul",
              product,
              2,
              false,
              "matmul",
              "Multiply two matrices",
              "A and B. With none, matrix_A.txt times matrix_B.txt goes to result.txt"};
  }
  return {"", none, 0, false, "", "", ""};
}

constexpr const char* name_of(Op op) { return traits_of(op).name; }
constexpr int array_count(Op op) { return traits_of(op).arrays; }
constexpr bool is_product(Op op) { return traits_of(op).pattern == OpTraits::Pattern::product; }
constexpr bool is_reduction(Op op) { return traits_of(op).pattern == OpTraits::Pattern::reduction; }

const std::vector<Op>& all_ops();
bool is_op(std::string_view name);
/// Throws ValueError.
Op parse_op(std::string_view name);

struct Call {
  Op op = Op::add;
  std::vector<ConstView> arrays;
  Scalar by = 1;
  Axes axes;  ///< of a reduction
  Options options;

  ResultSpec result() const;

  /// Increment is in place where `out` is its array.
  void run(const View& out) const;

  Explanation explain() const;
};

}  // namespace breakeven
