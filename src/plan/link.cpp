#include "plan/link.hpp"

namespace breakeven {

Link estimate_link(const GpuInfo& gpu, const Rates& cpu) {
  // Sixteen lanes of the PCIe generation that came with the architecture.
  double pinned = 12e9;
  if (gpu.capability_major >= 8) pinned = 24e9;
  if (gpu.capability_major >= 9) pinned = 52e9;
  // A staged byte crosses host memory up to three times.
  return {pinned, lesser(0.9 * pinned, cpu.memory / 2.5), 12e-6, 0.6};
}

double trip_seconds(const Link& link, const Traffic& traffic, double compute_seconds) {
  const auto up = static_cast<double>(traffic.pinned_up);
  const auto down = static_cast<double>(traffic.pinned_down);
  const auto staged = static_cast<double>(traffic.staged);
  // The share of the shorter of two activities that hides behind the longer.
  const double overlap = up + down + staged > 64 * mebibyte ? 0.7 : 0;
  const auto together = [&](double a, double b) { return a + b - overlap * lesser(a, b); };
  // Few bytes are staged by few threads.
  const double staging = staged / link.staged + lesser(staged, 1.0 * mebibyte) / 10e9;
  const double copies = together(up, down) / link.pinned + staging;
  return traffic.copies * link.latency + together(copies, compute_seconds);
}

}  // namespace breakeven
