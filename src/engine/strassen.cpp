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

}  // namespace

void multiply_by_halves(Backend& backend, const ConstMatrix& a, const ConstMatrix& b,
                        const Matrix& out, void* scratch, const WrappingProduct& multiply) {
  const auto [a11, a12, a21, a22] = quarters(a);
  const auto [b11, b21, b12, b22] = quarters(b);
  const auto [c11, c12, c21, c22] = quarters(out);
  const Matrix t = dense_like(b11, scratch, out.dtype);
  const Matrix s = dense_like(a11, advance(scratch, out.dtype, t.rows * t.cols), out.dtype);
  const Matrix p = dense_like(c11, s.data, out.dtype);  // once s has had its last use
  const auto add = [&](const ConstMatrix& x, const ConstMatrix& y, const Matrix& result,
                       bool subtracts = false) {
    const Location here = backend.location();
    backend.add({x.view(here), y.view(here), result.view(here), false, subtracts});
  };
  const auto subtract = [&](const ConstMatrix& x, const ConstMatrix& y, const Matrix& result) {
    add(x, y, result, true);
  };

  // In this order the result's quarters can hold all products but one.
  subtract(a11, a21, s);
  subtract(b22, b12, t);
  multiply(s, t, c21);
  add(a21, a22, s);
  subtract(b12, b11, t);
  multiply(s, t, c22);
  subtract(s, a11, s);
  subtract(b22, t, t);
  multiply(s, t, c12);
  subtract(a12, s, s);
  multiply(s, b22, c11);
  multiply(a11, b11, p);
  add(c12, p, c12);
  add(c21, c12, c21);
  add(c12, c22, c12);
  add(c22, c21, c22);
  add(c12, c11, c12);
  subtract(t, b21, t);
  multiply(a22, t, c11);
  subtract(c21, c11, c21);
  multiply(a12, b21, c11);
  add(c11, p, c11);

  const int64_t k = a.cols;
  for (int i = 0; k % 2 == 1 && i < 4; ++i) {
    multiply(a.block(i / 2 * p.rows, k - 1, p.rows, 1), b.block(i % 2 * p.cols, k - 1, p.cols, 1),
             p);
    add(quarters(out)[i], p, quarters(out)[i]);
  }
  if (const int64_t last = a.rows - 1; last % 2 == 0)
    multiply(a.block(last, 0, 1, k), b, out.block(last, 0, 1, b.rows));
  if (const int64_t last = b.rows - 1; last % 2 == 0)
    multiply(a, b.block(last, 0, 1, k), out.block(0, last, a.rows, 1));
}

}  // namespace breakeven
