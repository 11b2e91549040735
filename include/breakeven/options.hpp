#pragma once

#include <breakeven/array.hpp>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace breakeven {

/// What happens when an integer result does not fit its type.
enum class Overflow : std::uint8_t {
  error,  ///< throw OverflowError
  wrap,   ///< keep the low bits, as NumPy does
};

enum class Method : std::uint8_t {
  automatic,  ///< the cheapest scheme that keeps the promises
  native,     ///< cuBLAS or OpenBLAS for floats, the direct kernel for integers
};

/// Where to compute. With no value, breakeven chooses.
using Device = std::optional<Location>;

/// What a call did, and why.
struct Explanation {
  Location device;
  std::string device_reason;
  /// Predicted for the whole call, with copies and any start-up still to pay. A side has none
  /// where it was out of the question.
  std::optional<double> cpu_seconds;
  std::optional<double> gpu_seconds;
  std::string rates;  ///< where the predictions' figures come from

  std::string scheme;  ///< of a product: "direct", "float64", "digits", "residues" or "native"
  std::string scheme_reason;
  int int8_products = 0;
  std::int64_t tiles = 0;
  std::int64_t scratch_bytes = 0;
  /// That ran. Where nothing did, the one that a product's plan names.
  std::vector<std::string> kernels;
};

struct Options {
  /// The result's type. By default NumPy's promotion of the operands.
  std::optional<DType> dtype = std::nullopt;
  Device device = std::nullopt;
  Overflow overflow = Overflow::error;
  Method method = Method::automatic;
  /// A cudaStream_t whose queued work must end before GPU arrays are touched.
  void* stream = nullptr;
  /// Called on the caller's thread between the steps of a long job. Throw from it to stop the job.
  std::function<void()> poll = nullptr;
  /// Filled in when set.
  Explanation* explanation = nullptr;
  /// Told, once in a process, that a GPU failed and the CPU took over. With none, standard error
  /// is.
  void (*warn)(const std::string& message) = nullptr;
};

/// Read the words that the command and Python use. They throw ValueError.
Device parse_device(std::string_view text);
Overflow parse_overflow(std::string_view text);
Method parse_method(std::string_view text);

/// "cpu" or "gpu:N".
std::string name_of(Location location);

}  // namespace breakeven
