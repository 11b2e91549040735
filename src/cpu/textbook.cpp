#include "cpu/textbook.hpp"

namespace breakeven::cpu {
namespace {

template <class T>
void run(Op op, const TextbookJob job) {
  const auto* a = static_cast<const T*>(job.a);
  const auto* b = static_cast<const T*>(job.b);
  auto* out = static_cast<T*>(job.out);
  const int64_t count = job.rows * job.cols;
  switch (op) {
    case Op::add:
      for (int64_t i = 0; i < count; ++i) out[i] = plus(a[i], b[i]);
      return;
    case Op::increment:
      for (int64_t i = 0; i < count; ++i) out[i] = plus(out[i], job.step_as<T>());
      return;
    case Op::sum: {
      TextbookTotal<T> total = 0;
      for (int64_t i = 0; i < count; ++i) total += value_of(a[i]);
      *static_cast<TextbookSum<T>*>(job.out) = static_cast<TextbookSum<T>>(total);
      return;
    }
    case Op::matmul:
      for (int64_t row = 0; row < job.rows; ++row) {
        for (int64_t col = 0; col < job.cols; ++col) {
          T sum{};
          for (int64_t p = 0; p < job.depth; ++p)
            sum = plus_product(sum, a[row * job.depth + p], b[p * job.b_stride + col]);
          out[row * job.cols + col] = sum;
        }
      }
  }
}

}  // namespace

void run_textbook(Op op, DType dtype, const TextbookJob& job) {
  visit(dtype, [&](auto tag) { run<BE_TYPE(tag)>(op, job); });
}

// NOLINTNEXTLINE(clang-diagnostic-unknown-attributes): the library is built with GCC
[[gnu::optimize("O0")]] void add_unoptimised(const TextbookJob& job) {
  const auto* a = static_cast<const uint32_t*>(job.a);
  const auto* b = static_cast<const uint32_t*>(job.b);
  auto* out = static_cast<uint32_t*>(job.out);
  const int64_t count = job.rows * job.cols;
  for (int64_t i = 0; i < count; ++i) out[i] = a[i] + b[i];
}

}  // namespace breakeven::cpu
