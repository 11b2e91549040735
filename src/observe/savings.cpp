// Each saving is an upper bound, and is reckoned alone: together they would save less than their
// sum.
#include <fmt/format.h>

#include <map>
#include <set>

#include "core/units.hpp"
#include "observe/trace.hpp"

namespace breakeven::observing {
namespace {

using enum Event::Kind;

/// The GPU's side of each copy, with what its call knew of the host's.
std::vector<Event> copies_of(const Observation& observation) {
  std::map<std::pair<uint32_t, uint32_t>, const Event*> calls;
  for (const Event& event : observation.events) {
    if (event.kind == upload_call || event.kind == download_call)
      calls[{event.process, event.call}] = &event;
  }
  std::vector<Event> copies;
  for (Event event : observation.events) {
    if (event.kind != upload && event.kind != download) continue;
    if (const auto call = calls.find({event.process, event.call}); call != calls.end()) {
      event.host = call->second->host;
      event.sample = call->second->sample;
    }
    copies.push_back(event);
  }
  return copies;
}

using HostArray = std::tuple<uint32_t, uint64_t, int64_t>;
HostArray array_of(const Event& copy) { return {copy.process, copy.host, copy.bytes}; }

/// Pinning is slow too, so only an array that is copied often repays it.
Saving by_pinning(const std::vector<Event>& copies, const Prices& prices) {
  std::map<HostArray, double> gains;
  for (const Event& copy : copies) {
    // A small copy is all latency.
    if (!copy.is_pageable || copy.host == 0 || copy.bytes < 64 * kibibyte) continue;
    const auto bytes = static_cast<double>(copy.bytes);
    gains.try_emplace(array_of(copy), -bytes / prices.pinning).first->second +=
        copy.seconds() - bytes / prices.pinned_copy;
  }
  std::erase_if(gains, [](const auto& each) { return each.second <= 0; });
  double seconds = 0;
  int64_t bytes = 0;
  for (const auto& [array, gain] : gains) {
    seconds += gain;
    bytes += std::get<2>(array);
  }
  return {seconds, fmt::format("copy {} ({}) from or to pinned memory, which moves {} GB/s here",
                               count_of(std::ssize(gains), "array"), format_bytes(bytes),
                               format_figure(prices.pinned_copy / 1e9))};
}

std::array<Saving, 2> by_staying(const std::vector<Event>& copies) {
  std::map<HostArray, const Event*> last;
  std::array<double, 2> seconds{};
  std::array<int64_t, 2> counts{};
  for (const Event& copy : copies) {
    if (copy.host == 0) continue;
    const Event* before = std::exchange(last[array_of(copy)], &copy);
    if (copy.kind != upload) continue;
    if (before != nullptr && before->kind == download) {
      seconds[0] += before->seconds() + copy.seconds();
      ++counts[0];
    } else if (copy.sample != 0 && before != nullptr && before->sample == copy.sample) {
      seconds[1] += copy.seconds();
      ++counts[1];
    }
  }
  return {{{seconds[0], fmt::format("keep on the GPU what goes back and forth: {} an array is "
                                    "downloaded, and then uploaded again",
                                    count_of(counts[0], "time"))},
           {seconds[1], fmt::format("upload once what does not change: {} an array is uploaded "
                                    "again, the same in all 256 places that were looked at",
                                    count_of(counts[1], "time"))}}};
}

Saving by_overlapping(const Observation& observation) {
  const double longest = std::ranges::max({busy_seconds(observation, {{kernel}}),
                                           busy_seconds(observation, {{upload}}),
                                           busy_seconds(observation, {{download}})});
  return {busy_seconds(observation, {{kernel, upload, download}}) - longest,
          "overlap the copies and the kernels, in parts on several streams, if the parts are "
          "independent"};
}

Saving by_fusing(const Observation& observation, const Prices& prices) {
  constexpr int64_t many = 100;
  int64_t count = 0;
  std::set<std::pair<uint32_t, uint32_t>> calls;  // a graph's kernels have one
  for (const Event& event : observation.events) {
    if (event.kind == kernel && event.seconds() < 2 * prices.launch &&
        calls.emplace(event.process, event.call).second)
      ++count;
  }
  return {count < many ? 0 : static_cast<double>(count) * prices.launch,
          fmt::format("fuse the {} launches of under {}, or put them in a CUDA graph",
                      format_count(count), format_seconds(2 * prices.launch))};
}

/// An allocation counts if one of its size has been made, and something freed since.
Saving by_reusing(const Observation& observation) {
  std::map<std::pair<uint32_t, int64_t>, int64_t> releases_then;
  int64_t releases = 0;
  int64_t repeats = 0;
  double seconds = 0;
  for (const Event& event : observation.events) {
    releases += event.kind == release ? 1 : 0;
    if (event.kind != allocation || event.bytes == 0) continue;
    const auto [first, is_new] = releases_then.try_emplace({event.process, event.bytes}, releases);
    if (first->second == releases) continue;
    ++repeats;
    seconds += event.seconds();
  }
  // Freeing also waits for the GPU, which would take as long without it.
  const double freeing = busy_seconds(observation, {{kernel, upload, download, release}}) -
                         busy_seconds(observation, {{kernel, upload, download}});
  if (repeats > 0)
    seconds +=
        freeing * static_cast<double>(lesser(repeats, releases)) / static_cast<double>(releases);
  return {
      seconds,
      fmt::format("allocate outside the loop: {} of a size that was made and freed before",
                  repeats == 1 ? "1 allocation is" : format_count(repeats) + " allocations are")};
}

}  // namespace

std::vector<Saving> savings_of(const Observation& observation, const Prices& prices) {
  const std::vector<Event> copies = copies_of(observation);
  const auto [returning, repeated] = by_staying(copies);
  std::vector<Saving> savings = {by_pinning(copies, prices),
                                 returning,
                                 repeated,
                                 by_overlapping(observation),
                                 by_fusing(observation, prices),
                                 by_reusing(observation)};
  std::erase_if(savings, [&](const Saving& saving) {
    return saving.seconds < 0.002 * observation.seconds();
  });
  std::ranges::stable_sort(savings, std::greater(), &Saving::seconds);
  return savings;
}

}  // namespace breakeven::observing
