
#include <random>

#include "core/shape.hpp"
#include "measure/reference.hpp"

#include "support.hpp"

namespace breakeven::measure {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

template <class T>
Array random_matrix(int64_t n, double scale) {
  std::mt19937_64 random(n);
  std::normal_distribution<double> normal(0, scale);
  Array matrix({n, n}, dtype_of<T>());
  std::generate_n(matrix.data<T>(), n * n, [&] { return static_cast<T>(normal(random)); });
  return matrix;
}

/// What a reference that has seen no result says, and one that has seen the right one.
std::array<std::string, 2> verdicts(const Call& call, const Array& right, const Array& result) {
  const auto informed = reference_for(call);
  EXPECT_EQ(informed->check(right), "");
  return {reference_for(call)->check(result), informed->check(result)};
}

TEST(Verification, FindsOneWrongIntegerAmongMany) {
  const Array a = random_matrix<int>(600, 100);
  const Call call{Op::matmul, {a, a}};
  const Array c = matmul(a, a);
  c.data<int>()[123 * 600 + 456] ^= 1 << 30;
  EXPECT_THAT(verdicts(call, matmul(a, a), c), Each(HasSubstr("entry (123, 456)")));
  poison(c);
  EXPECT_THAT(verdicts(call, matmul(a, a), c), Each(HasSubstr("entry (0, 0)")));
}

TEST(Verification, JudgesFloatsByTheBoundAtAnyScale) {
  for (const double scale : {1e-12, 1.0, 1e12}) {
    const Array a = random_matrix<float>(60, scale);
    const Call call{Op::matmul, {a, a}};
    const Array near = matmul(a, a);
    near.data<float>()[7] += static_cast<float>(1e-5 * scale * scale);
    EXPECT_THAT(verdicts(call, matmul(a, a), near), Each(""));
    near.data<float>()[7] += static_cast<float>(1e-2 * scale * scale);
    EXPECT_THAT(verdicts(call, matmul(a, a), near), Each(HasSubstr("entry (0, 7)")));
  }
}

TEST(Verification, ShowsTheFirstWrongEntriesOfSums) {
  const Array a = random_matrix<float>(50, 1);
  const Array doubled = add(a, a);
  for (const int place : {51, 52, 70, 99}) doubled.data<float>()[place] = 1000;
  EXPECT_THAT(verdicts({Op::add, {a, a}}, add(a, a), doubled),
              Each(testing::AllOf(HasSubstr("entry (1, 1) is 1000.0"), HasSubstr("(1, 20)"),
                                  Not(HasSubstr("(1, 49)")))));
  for (const Array& terms : {a, random_matrix<int>(50, 1000)}) {
    const Axes rows{Dims{1}};
    const Array sums = sum(terms, rows);
    poison(slice<void>(sums, 0, 9, 1));
    EXPECT_THAT(verdicts({.op = Op::sum, .arrays = {terms}, .axes = rows}, sum(terms, rows), sums),
                Each(HasSubstr("entry (9,)")));
  }
}

}  // namespace
}  // namespace breakeven::measure
