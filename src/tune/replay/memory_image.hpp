// A recording's memory on the GPU, at the program's own addresses, in three states.
#pragma once

#include "cuda/replay_device.hpp"
#include "observe/formats.hpp"

namespace breakeven::tuning {

/// An array, as far as can be told: from where an argument points, or an allocation starts, to the
/// next such place. What lies between allocations is one too, so that a stray write shows there.
struct Segment {
  enum class Role : char { read, output, unused };

  std::string name;
  int region = -1;  ///< none between allocations
  int argument = -1;
  char* live = nullptr;
  int64_t bytes = 0;
  char* start = nullptr;   ///< what a launch starts from
  char* answer = nullptr;  ///< what the program's launch makes of that

  ElementFormat format;
  bool is_type_guessed = false;
  Role role = Role::read;
  double scale = 0;
  double noise = 0;  ///< between the repeats of the program's launch
  double tolerance = 0;
  int64_t written = 0;

  TallyJob job() const { return {live, start, answer, bytes / format.bytes, format, scale}; }
};

/// The runs of whole pages that hold the allocations of these regions.
std::vector<cuda::Addresses> pages_of(const std::vector<observing::Region>& regions, int64_t page);

struct MemoryImage {
  /// The device must have loaded the kernel. `live` and `start` then hold the recording.
  MemoryImage(cuda::ReplayDevice& device, const observing::Recording& recording);

  std::vector<Buffer> pages;
  Buffer copies;
  std::vector<char*> regions;  ///< where each lies
  std::vector<Segment> segments;
};

/// That of the elements to which a parameter of this type points, if its name tells.
std::optional<ElementFormat> format_of(std::string type);
std::string name_of(const ElementFormat& format);

}  // namespace breakeven::tuning
