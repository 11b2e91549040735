#include <breakeven/breakeven.hpp>
#include <iostream>
#include <vector>

namespace be = breakeven;

int main() try {
  const std::vector<int> a = {1, 2, 3, 4, 5, 6};
  const std::vector<int> b = {7, 8, 9, 10, 11, 12};
  std::vector<int> c(4);
  be::matmul(be::view(a.data(), {2, 3}), be::view(b.data(), {3, 2}), be::view(c.data(), {2, 2}));
  std::cout << c[0] << ' ' << c[1] << '\n' << c[2] << ' ' << c[3] << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
