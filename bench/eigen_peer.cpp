// Eigen's integer product, for integers.py.
#include <Eigen/Core>
#include <cstdint>

namespace {

template <class T>
void multiply(const T* a, const T* b, T* c, std::int64_t n) {
  using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  Eigen::Map<Matrix>(c, n, n).noalias() =
      Eigen::Map<const Matrix>(a, n, n) * Eigen::Map<const Matrix>(b, n, n);
}

}  // namespace

extern "C" void multiply_int32(const std::int32_t* a, const std::int32_t* b, std::int32_t* c,
                               std::int64_t n) {
  multiply(a, b, c, n);
}

extern "C" void multiply_int64(const std::int64_t* a, const std::int64_t* b, std::int64_t* c,
                               std::int64_t n) {
  multiply(a, b, c, n);
}
