#pragma once

#include <gmock/gmock.h>

#include <breakeven/breakeven.hpp>
#include <cstdlib>
#include <vector>

namespace breakeven {

/// Runs a test on the CPU and on the first GPU.
class OnEachDevice : public testing::TestWithParam<Location> {
 protected:
  void SetUp() override {
    const std::string reason = GetParam().is_gpu() ? devices().no_gpu_reason : "";
    if (reason.empty()) return;
    const char* required = std::getenv("BREAKEVEN_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") FAIL() << reason;
    GTEST_SKIP() << "needs a GPU";
  }

  /// A copy in the memory of the device under test.
  template <class T>
  static Array resident(const std::vector<T>& values, const Dims& shape) {
    Array array(shape, dtype_of<T>(), GetParam());
    copy(view(values.data(), shape), array);
    return array;
  }
};

#define BE_ON_EACH_DEVICE(Suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(Location::host(), Location::on_gpu()), \
                           [](const auto& test) { return test.param.is_gpu() ? "gpu" : "cpu"; })

template <class T>
std::vector<T> values_of(const Array& array) {
  std::vector<T> values(element_count(array.shape()));
  copy(array, view(values.data(), array.shape()));
  return values;
}

template <class Failure>
auto fails_with(const std::string& text) {
  return testing::ThrowsMessage<Failure>(testing::HasSubstr(text));
}

}  // namespace breakeven
