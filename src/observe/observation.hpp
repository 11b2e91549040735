// Runs a program once, with the observer in each of its processes.
#pragma once

#include <breakeven/questions.hpp>
#include <filesystem>

#include "observe/formats.hpp"

namespace breakeven::observing {

struct KernelTotal {
  std::string entry;
  std::uint32_t name = 0;
  std::int64_t launches = 0;
  double seconds = 0;
  double share = 0;  ///< of all kernels' time
};

struct Observation {
  std::int64_t start = 0;
  std::int64_t end = 0;
  std::vector<Event> events;  ///< of all processes, by their starts
  std::vector<std::string> names;
  std::vector<Recording> recordings;
  std::string failure;  ///< of the program, such as "exit status 3"
  bool is_complete = true;

  /// Without what recording took.
  double seconds() const;
  /// The longest first.
  std::vector<KernelTotal> kernels() const;
  /// What a reader must know of the run itself.
  std::vector<std::string> notes() const;
};

/// Throws a DeviceError where no program could be observed: with no CUPTI, or under a profiler.
std::string find_cupti();

/// The request's folder is made. Throws a ValueError if the program cannot be started.
Observation observe(const std::vector<std::string>& words, const Request& request,
                    const Setup& setup);

/// What the observers have left in a folder.
void read_observation(const std::filesystem::path& folder, Observation& observation);

}  // namespace breakeven::observing
