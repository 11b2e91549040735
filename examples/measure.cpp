// Times two of your own functions, then asks about one of breakeven's operations.
#include <breakeven/breakeven.hpp>
#include <cstdio>
#include <numeric>

namespace be = breakeven;

int main() try {
  using Runs = be::Functions::Version::Runs;
  const auto operands = [](std::int64_t size) {
    const be::Array values({size}, be::DType::int64);
    std::iota(values.data<std::int64_t>(), values.data<std::int64_t>() + size, 0);
    const be::Array total({}, be::DType::int64);
    return std::vector<be::Functions::Operand>{{values}, {total, false, true}};
  };
  const auto loop = [](std::span<const be::View> arrays) {
    const auto* values = static_cast<const std::int64_t*>(arrays[0].data);
    *static_cast<std::int64_t*>(arrays[1].data) = std::reduce(values, values + arrays[0].shape[0]);
  };
  // This one could as well launch a kernel of your own.
  const auto library = [](std::span<const be::View> arrays) { be::sum(arrays[0], {}, arrays[1]); };
  const be::Functions total{
      "total",
      operands,
      1'000'000,
      {{"loop", Runs::on_one_core, loop}, {"be::sum", Runs::on_gpu, library}}};
  const be::Report own = be::compare(total, {.budget_seconds = 1});
  std::puts(own.text().c_str());

  const be::Operation product{.call = {.op = be::Op::matmul}, .size = {{300}}};
  const be::Report ours = be::compare(product, {.profile = "h100", .budget_seconds = 1});
  std::puts(ours.verdict().c_str());
  return own.has_failed() || ours.has_failed() ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
