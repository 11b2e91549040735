#include "ops/call.hpp"

#include <fmt/ranges.h>

#include "ops/add.hpp"

namespace breakeven {
namespace {

constexpr std::array op_names = {"add", "increment", "sum", "matmul"};

Options stepping(const Call& call) {
  return with_scalar(call.options, call.arrays[0].dtype, call.by);
}

}  // namespace

const char* name_of(Op op) { return op_names[static_cast<int>(op)]; }

Op parse_op(std::string_view name) {
  const auto* found = std::ranges::find(op_names, name);
  if (found == op_names.end()) {
    throw ValueError(
        fmt::format("operation '{}' is not one of {}", name, fmt::join(op_names, ", ")));
  }
  return static_cast<Op>(found - op_names.begin());
}

ResultSpec Call::result() const {
  switch (op) {
    case Op::add: return add_result(arrays[0], arrays[1], options);
    case Op::increment: return add_result_as(name_of(op), arrays[0], by.view(), stepping(*this));
    case Op::sum: return sum_result(arrays[0], axes, options);
    default: return matmul_result(arrays[0], arrays[1], options);
  }
}

void Call::run(const View& out) const {
  switch (op) {
    case Op::add: return add(arrays[0], arrays[1], out, options);
    case Op::increment: return add_as(name_of(op), arrays[0], by.view(), out, stepping(*this));
    case Op::sum: return sum(arrays[0], axes, out, options);
    default: return matmul(arrays[0], arrays[1], out, options);
  }
}

Explanation Call::explain() const {
  switch (op) {
    case Op::add: return explain_add(arrays[0], arrays[1], options);
    case Op::increment: return explain_add(arrays[0], by.view(), stepping(*this));
    case Op::sum: return explain_sum(arrays[0], axes, options);
    default: return explain_matmul(arrays[0], arrays[1], options);
  }
}

}  // namespace breakeven
