#include "core/op.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <breakeven/errors.hpp>

namespace breakeven {
namespace {

constexpr std::array op_names = {"add", "increment", "sum", "matmul"};

}  // namespace

const char* name_of(Op op) { return op_names[static_cast<int>(op)]; }

bool is_op(std::string_view name) { return std::ranges::count(op_names, name) > 0; }

Op parse_op(std::string_view name) {
  if (is_op(name)) return static_cast<Op>(std::ranges::find(op_names, name) - op_names.begin());
  throw ValueError(fmt::format("operation '{}' is not one of {}", name, fmt::join(op_names, ", ")));
}

}  // namespace breakeven
