#include <fmt/ranges.h>

#include <breakeven/call.hpp>
#include <ranges>

#include "ops/add.hpp"

namespace breakeven {
namespace {

/// How a call reaches an operation's own functions.
struct Entry {
  ResultSpec (*result)(const Call&);
  void (*run)(const Call&, const View& out);
  Explanation (*explain)(const Call&);
};

Options stepping(const Call& call) {
  return with_scalar(call.options, call.arrays[0].dtype, call.by);
}

Entry entry_of(const Call& call) {
  using C = const Call&;
  if (std::ssize(call.arrays) != array_count(call.op))
    throw ValueError(fmt::format("{} takes {} arrays, not {}", name_of(call.op),
                                 array_count(call.op), call.arrays.size()));
  switch (call.op) {
    case Op::add:
      return {[](C c) { return add_result(c.arrays[0], c.arrays[1], c.options); },
              [](C c, const View& out) { add(c.arrays[0], c.arrays[1], out, c.options); },
              [](C c) { return explain_add(c.arrays[0], c.arrays[1], c.options); }};
    case Op::increment:
      return {
          [](C c) { return add_result_as(name_of(c.op), c.arrays[0], c.by.view(), stepping(c)); },
          [](C c, const View& out) {
            add_as(name_of(c.op), c.arrays[0], c.by.view(), out, stepping(c));
          },
          [](C c) { return explain_add(c.arrays[0], c.by.view(), stepping(c)); }};
    case Op::sum:
      return {[](C c) { return sum_result(c.arrays[0], c.axes, c.options); },
              [](C c, const View& out) { sum(c.arrays[0], c.axes, out, c.options); },
              [](C c) { return explain_sum(c.arrays[0], c.axes, c.options); }};
    case Op::matmul:
      return {[](C c) { return matmul_result(c.arrays[0], c.arrays[1], c.options); },
              [](C c, const View& out) { matmul(c.arrays[0], c.arrays[1], out, c.options); },
              [](C c) { return explain_matmul(c.arrays[0], c.arrays[1], c.options); }};
  }
  throw ValueError("there is no such operation");
}

auto op_names() {
  return all_ops() | std::views::transform([](Op op) { return std::string_view(name_of(op)); });
}

}  // namespace

const std::vector<Op>& all_ops() {
  static const std::vector<Op> all = [] {
    std::vector<Op> found;
    while (array_count(static_cast<Op>(found.size())) > 0)
      found.push_back(static_cast<Op>(found.size()));
    return found;
  }();
  return all;
}

bool is_op(std::string_view name) { return std::ranges::count(op_names(), name) > 0; }

Op parse_op(std::string_view name) {
  for (const Op op : all_ops()) {
    if (name == name_of(op)) return op;
  }
  throw ValueError(
      fmt::format("operation '{}' is not one of {}", name, fmt::join(op_names(), ", ")));
}

ResultSpec Call::result() const { return entry_of(*this).result(*this); }
void Call::run(const View& out) const { entry_of(*this).run(*this, out); }
Explanation Call::explain() const { return entry_of(*this).explain(*this); }

}  // namespace breakeven
