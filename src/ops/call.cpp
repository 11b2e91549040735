#include "ops/call.hpp"

#include "core/shape.hpp"
#include "ops/add.hpp"
#include "ops/matmul.hpp"

namespace breakeven {
namespace {

Options stepping(const Call& call) {
  return with_scalar(call.options, call.arrays[0].dtype, call.by);
}

}  // namespace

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

double Call::predict(const Rates& rates) const {
  if (op == Op::matmul) return predict_matmul(arrays[0], arrays[1], rates, options);
  const ResultSpec spec = result();
  int64_t bytes = element_count(spec.shape) * size_of(spec.dtype);
  for (const ConstView& array : arrays) bytes += byte_count(array);
  return rates.pass(static_cast<double>(bytes));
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
