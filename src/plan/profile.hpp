// A machine's measured rates, and their stored form. docs/auto.md describes it.
#pragma once

#include <string>
#include <vector>

#include "plan/device_choice.hpp"

namespace breakeven {

/// Raise this when a field changes its meaning, and keep reading every earlier version.
constexpr int profile_version = 1;

struct Profile {
  struct Gpu {
    std::string name;
    int64_t memory_bytes = 0;
    GpuProfile measured;
  };

  std::string cpu_name;
  std::string cpu_instructions;
  Rates cpu;
  std::vector<Gpu> gpus;

  /// Whether the CPU's rates hold for this one, with the threads and instructions now in use.
  bool describes(const CpuInfo& info) const;

  /// Null where the card is another.
  const Gpu* find(const GpuInfo& info) const;
};

std::string instructions_of(const CpuInfo& cpu);

std::string to_json(const Profile& profile);

/// One that was measured for breakeven and is built in, such as "h100".
std::optional<Profile> shipped_profile(std::string_view name);

/// Throws a ValueError that says what is wrong.
Profile parse_profile(std::string_view json);

}  // namespace breakeven
