#pragma once

#include <gmock/gmock.h>

#include <breakeven/breakeven.hpp>
#include <cstdlib>
#include <vector>

#include "hardware/simulated_gpu.hpp"

namespace breakeven {

/// Replaces this machine's GPUs for as long as it lives.
struct Simulation : simulated::Machine {
  Simulation() { use_hardware(this); }
  ~Simulation() override { use_hardware(nullptr); }
};

/// Runs a test on the CPU, on a simulated GPU and on the first real one.
class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "simulated") simulation_.emplace();
    const std::string reason = device().is_gpu() ? devices().no_gpu_reason : "";
    if (reason.empty()) return;
    const char* required = std::getenv("BREAKEVEN_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") FAIL() << reason;
    GTEST_SKIP() << "needs a GPU";
  }

  static Location device() { return GetParam() == "cpu" ? Location::host() : Location::on_gpu(); }

  /// A copy in the memory of the device under test.
  template <class T>
  static Array resident(const std::vector<T>& values, const Dims& shape) {
    Array array(shape, dtype_of<T>(), device());
    copy(view(values.data(), shape), array);
    return array;
  }

 private:
  std::optional<Simulation> simulation_;
};

#define BE_ON_EACH_DEVICE(Suite)                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "simulated", "gpu"), \
                           [](const auto& test) { return test.param; })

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
