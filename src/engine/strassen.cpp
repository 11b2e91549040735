#include "engine/strassen.hpp"

#include "engine/tile_runner.hpp"

namespace breakeven {
namespace {

/// Row by row. An odd last row or column is in none.
template <class Void>
std::array<BasicMatrix<Void>, 4> quarters(const BasicMatrix<Void>& matrix) {
  const int64_t rows = matrix.rows / 2;
  const int64_t cols = matrix.cols / 2;
  return {matrix.block(0, 0, rows, cols), matrix.block(0, cols, rows, cols),
          matrix.block(rows, 0, rows, cols), matrix.block(rows, cols, rows, cols)};
}

/// Matrix `index` of several like `model` that lie end to end.
Matrix spare(const ConstMatrix& model, void* memory, int index) {
  return dense_like(model, memory, model.dtype).moved(index * model.rows * model.cols);
}

void mix(Backend& backend, MixJob job) {
  if (!job.outputs[0].is_row_major()) {
    for (ConstMatrix& input : job.inputs) input = input.transposed();
    for (Matrix& output : job.outputs) output = output.transposed();
  }
  backend.mix(job);
}

std::array<Matrix, 4> factors(Backend& backend, Mix kind, const ConstMatrix& operand,
                              void* memory) {
  const auto [first, second, third, fourth] = quarters(operand);
  std::array<Matrix, 4> sums;
  for (int i = 0; i < 4; ++i) sums[i] = spare(first, memory, i);
  mix(backend, {kind, {first, second, third, fourth}, sums});
  return sums;
}

}  // namespace

void multiply_by_strassen(Backend& backend, const ConstMatrix& a, const ConstMatrix& b,
                          const Matrix& out, void* scratch, const WrappingProduct& multiply) {
  const auto [a11, a12, a21, a22] = quarters(a);
  const auto [b11, b21, b12, b22] = quarters(b);
  const auto [c11, c12, c21, c22] = quarters(out);
  void* rest = spare(b11, scratch, 4).data;
  const auto [s1, s2, s3, s4] = factors(backend, Mix::of_a, a, rest);
  const auto [t1, t2, t3, t4] = factors(backend, Mix::of_b, b, scratch);

  // Four products go to the result's quarters, and three to where A's factors were.
  multiply(s4, b22, c11);
  multiply(s1, t1, c22);
  multiply(s2, t2, c12);
  multiply(s3, t3, c21);
  const Matrix p1 = spare(c11, rest, 0);
  const Matrix p2 = spare(c11, rest, 1);
  const Matrix p4 = spare(c11, rest, 2);
  multiply(a22, t4, p4);
  multiply(a11, b11, p1);
  multiply(a12, b21, p2);
  mix(backend, {Mix::of_products, {p1, p2, c11, p4, c22, c12, c21}, quarters(out)});

  const int64_t k = a.cols;
  for (int i = 0; k % 2 == 1 && i < 4; ++i) {
    multiply(a.block(i / 2 * p1.rows, k - 1, p1.rows, 1),
             b.block(i % 2 * p1.cols, k - 1, p1.cols, 1), p1);
    const View quarter = quarters(out)[i].view(backend.location());
    backend.add({quarter, p1.view(backend.location()), quarter});
  }
  if (const int64_t last = a.rows - 1; last % 2 == 0)
    multiply(a.block(last, 0, 1, k), b, out.block(last, 0, 1, b.rows));
  if (const int64_t last = b.rows - 1; last % 2 == 0)
    multiply(a, b.block(last, 0, 1, k), out.block(0, last, a.rows, 1));
}

}  // namespace breakeven
