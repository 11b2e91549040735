// What passes between breakeven and the observer inside a program. Both come from one build, and
// the files last for one question, so these formats have no version.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <span>

namespace breakeven::observing {

/// It travels as JSON in this variable.
constexpr const char* request_variable = "BREAKEVEN_OBSERVE";

struct Request {
  std::string folder;  ///< each process makes its own in it
  std::string store;   ///< for the contents of memory, by their digests
  std::string cupti;
  bool records = false;
  std::string kernel;  ///< the only one to record
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Request, folder, store, cupti, records, kernel)

/// Nanoseconds, the same in every process.
inline std::int64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

/// A process's file `events` is an array of these.
struct Event {
  /// The first four are the GPU's work, and the others the host's calls.
  enum class Kind : std::uint8_t {
    kernel,
    upload,
    download,
    device_copy,  ///< or fill
    start_up,
    allocation,
    release,
    wait,
    upload_call,
    download_call,
    recording,
    exit,
  };

  Kind kind = Kind::kernel;
  bool is_pageable = false;
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::int64_t bytes = 0;
  std::uint32_t stream = 0;
  std::uint32_t call = 0;    ///< the same in a copy and in the call that asked for it
  std::uint64_t host = 0;    ///< the address that a call copies from or to
  std::uint64_t sample = 0;  ///< a digest of a few words there, or 0
  std::uint32_t name = 0;    ///< a kernel's line in the file `names`
  std::uint32_t process = 0;
  std::array<std::int32_t, 3> grid{};
  std::array<std::int32_t, 3> block{};

  double seconds() const { return 1e-9 * static_cast<double>(end - start); }
};

/// An allocation, or a variable of the kernel's module.
struct Region {
  std::uint64_t address = 0;
  std::int64_t bytes = 0;
  std::string variable;
  bool is_constant = false;
  bool holds_pointers = false;
  std::uint64_t before = 0;  ///< digests around the program's own launch
  std::uint64_t after = 0;

  std::string file() const { return std::to_string(before) + "-" + std::to_string(bytes); }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Region, address, bytes, variable, is_constant, holds_pointers,
                                   before, after)

/// One launch. It is a file *.launch in its process's folder.
struct Recording {
  std::string entry;
  std::string problem;      ///< why it cannot be replayed; completes "because ..."
  std::int64_t number = 0;  ///< among the kernel's launches, from 1
  std::array<std::int64_t, 3> grid{};
  std::array<std::int64_t, 3> block{};
  std::int64_t shared_bytes = 0;
  std::vector<std::vector<std::uint8_t>> arguments;
  std::vector<Region> regions;
  std::string store;
  std::string cubin;
  bool has_textures = false;  ///< the program does, which the kernel may use
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Recording, entry, problem, number, grid, block, shared_bytes,
                                   arguments, regions, store, cubin, has_textures)

/// Calls visit(word, offset) for each 8 bytes. The last ones are padded with zeros.
void for_each_word(std::span<const std::uint8_t> bytes, const auto& visit) {
  std::size_t at = 0;
  for (std::uint64_t word = 0; at + 8 <= bytes.size(); at += 8) {
    std::memcpy(&word, &bytes[at], 8);
    visit(word, at);
  }
  if (at == bytes.size()) return;
  std::uint64_t last = 0;
  std::memcpy(&last, &bytes[at], bytes.size() - at);
  visit(last, at);
}

/// The digests of an array's parts add up to that of the whole.
inline std::uint64_t digest_of(std::span<const std::uint8_t> part, std::uint64_t first_byte) {
  std::uint64_t sum = 0;
  for_each_word(part, [&](std::uint64_t word, std::uint64_t at) {
    word += (first_byte + at + 1) * 0x9E3779B97F4A7C15;
    word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
    sum += word ^ word >> 29;
  });
  return sum;
}

}  // namespace breakeven::observing
