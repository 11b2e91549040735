// Judges a replayed kernel's memory, element by element, against what the program's launch left.
#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace breakeven {

/// A binary float, or with no exponent an element that must be equal.
struct ElementFormat {
  int bytes = 4;
  int exponent_bits = 0;

  BE_PORTABLE bool is_float() const { return exponent_bits > 0; }
  BE_PORTABLE int fraction_bits() const { return 8 * bytes - 1 - exponent_bits; }
  BE_PORTABLE int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  /// It is -bias for zero and subnormals, and bias + 1 for what is not finite.
  BE_PORTABLE int exponent_of(uint64_t bits) const {
    return static_cast<int>(bits >> fraction_bits() & (2 * bias() + 1)) - bias();
  }

  BE_PORTABLE double value_of(uint64_t bits) const {
    const uint64_t one = uint64_t{1} << fraction_bits();
    const uint64_t fraction = bits & (one - 1);
    const int exponent = exponent_of(bits);
    double size = ::ldexp(static_cast<double>(exponent == -bias() ? 2 * fraction : one + fraction),
                          exponent - fraction_bits());
    if (exponent > bias()) size = fraction == 0 ? INFINITY : NAN;
    return bits >> (8 * bytes - 1) != 0 ? -size : size;
  }
};

/// It always differs from the answer, and as an index or a count it does the least harm.
template <class Bits>
BE_PORTABLE Bits poison_for(Bits answer) {
  return answer == 0 ? 1 : 0;
}

/// Three states of one array, on one device. An element is written where `start` and `answer`
/// differ.
struct TallyJob {
  void* found = nullptr;
  void* start = nullptr;  ///< null stands for the poison
  const void* answer = nullptr;
  int64_t count = 0;
  ElementFormat format;
  double scale = 0;  ///< smaller floats are judged as if they were so large
};

/// Fills `found` with the poison; or puts the poison in `start`, wherever `found` has lost it.
enum class Poisoning : char { found, start };

template <class Bits>
BE_PORTABLE void poison_element(const TallyJob& job, Poisoning what, int64_t i) {
  const Bits poison = poison_for(static_cast<const Bits*>(job.answer)[i]);
  Bits& found = static_cast<Bits*>(job.found)[i];
  if (what == Poisoning::found) found = poison;
  if (what == Poisoning::start && found != poison) static_cast<Bits*>(job.start)[i] = poison;
}

struct Tally {
  // Of the answers that are written.
  int64_t written = 0;
  int64_t nonzero = 0;
  int64_t normal = 0;    ///< floats that are neither subnormal nor infinite
  int64_t moderate = 0;  ///< and within a factor of 2^40 from 1
  int64_t exponents = 0;
  uint64_t any_bits = 0;
  uint64_t all_bits = ~uint64_t{0};

  // Of what is found.
  int64_t changed = 0;
  int64_t differing = 0;
  int64_t unwritten = 0;
  int64_t stray = 0;
  /// The largest relative errors: infinite for any integer that differs.
  double unwritten_error = 0;
  double stray_error = 0;
  double written_error = 0;

  BE_PORTABLE double error() const {
    return greater(unwritten_error, greater(stray_error, written_error));
  }

  template <class Bits>
  BE_PORTABLE void add(const TallyJob& job, int64_t i) {
    const Bits found = static_cast<const Bits*>(job.found)[i];
    const Bits answer = static_cast<const Bits*>(job.answer)[i];
    const Bits start =
        job.start != nullptr ? static_cast<const Bits*>(job.start)[i] : poison_for(answer);
    if (start != answer) add_answer(job.format, answer);
    changed += found != start ? 1 : 0;
    if (found == answer) return;
    const double error = error_of(job, found, answer);
    ++differing;
    if (found == start) {
      ++unwritten;
      unwritten_error = greater(unwritten_error, error);
    } else if (start == answer) {
      ++stray;
      stray_error = greater(stray_error, error);
    } else {
      written_error = greater(written_error, error);
    }
  }

  BE_PORTABLE void merge(const Tally& other) {
    written += other.written;
    nonzero += other.nonzero;
    normal += other.normal;
    moderate += other.moderate;
    exponents += other.exponents;
    any_bits |= other.any_bits;
    all_bits &= other.all_bits;
    changed += other.changed;
    differing += other.differing;
    unwritten += other.unwritten;
    stray += other.stray;
    unwritten_error = greater(unwritten_error, other.unwritten_error);
    stray_error = greater(stray_error, other.stray_error);
    written_error = greater(written_error, other.written_error);
  }

 private:
  BE_PORTABLE void add_answer(const ElementFormat& format, uint64_t bits) {
    ++written;
    nonzero += bits != 0 ? 1 : 0;
    any_bits |= bits;
    all_bits &= bits;
    if (!format.is_float()) return;
    const int exponent = format.exponent_of(bits);
    if (exponent == -format.bias() || exponent > format.bias()) return;
    ++normal;
    moderate += magnitude(exponent) <= 40 ? 1 : 0;
    exponents += exponent;
  }

  BE_PORTABLE static double error_of(const TallyJob& job, uint64_t found_bits,
                                     uint64_t answer_bits) {
    if (!job.format.is_float()) return INFINITY;
    const double found = job.format.value_of(found_bits);
    const double answer = job.format.value_of(answer_bits);
    if (found == answer || (std::isnan(found) && std::isnan(answer))) return 0;
    const double error = std::fabs(found - answer) / greater(std::fabs(answer), job.scale);
    return std::isnan(error) ? INFINITY : error;
  }
};

}  // namespace breakeven
