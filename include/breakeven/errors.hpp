#pragma once

#include <stdexcept>

namespace breakeven {

/// The base of everything that breakeven throws. what() names the cause.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An exact integer result does not fit its type.
struct OverflowError : Error {
  using Error::Error;
};

/// Shapes do not match, or an option has no such value.
struct ValueError : Error {
  using Error::Error;
};

/// The operation does not exist for these element types.
struct TypeError : Error {
  using Error::Error;
};

/// Host or GPU memory ran out.
struct MemoryError : Error {
  using Error::Error;
};

/// The device is absent, unusable or has failed.
struct DeviceError : Error {
  using Error::Error;
};

/// A file cannot be read or written, or does not hold a matrix.
struct FileError : Error {
  explicit FileError(const std::string& message, int system_code = 0)
      : Error(message), code(system_code) {}

  int code;  ///< the errno, or 0 where the fault is in what the file holds
};

}  // namespace breakeven
