// Checks results in host memory, with none of the code that made them.
#pragma once

#include <memory>

#include <breakeven/call.hpp>
#include <string>

namespace breakeven::measure {

/// Bits that no run is likely to write: NaN, in a float.
constexpr std::uint64_t poison_bits = ~std::uint64_t{0} - 0x12345;

void poison(const View& out);

/// For dense host memory.
bool is_poison(const ConstView& values, std::int64_t place);
std::int64_t count_poison(const ConstView& values);

/// The first few wrong entries of a result, in words.
class Faults {
 public:
  static constexpr int shown = 3;

  bool is_full() const { return count_ >= shown; }
  void add(const ConstView& result, const Dims& index, const std::string& truth);
  const std::string& text() const { return text_; }

 private:
  std::string text_;
  int count_ = 0;
};

/// Knows what a call must give. The call's arrays must outlive it, and stay as they are.
class Reference {
 public:
  Reference() = default;
  Reference(const Reference&) = delete;
  Reference& operator=(const Reference&) = delete;
  virtual ~Reference() = default;

  /// What is wrong with a result that is dense in C order, or "".
  virtual std::string check(const ConstView& result) = 0;
};

std::unique_ptr<Reference> reference_for(const Call& call);

/// Every entry must have the bits of a plain loop's.
std::unique_ptr<Reference> addition_reference(const ConstView& a, const ConstView& b,
                                              const ResultSpec& result);

/// Integers must be exact. Floats are held to the error bound of pairwise summation.
std::unique_ptr<Reference> sum_reference(const Call& call);

/// A sample of entries is recomputed in long arithmetic, and every entry takes part in Freivalds's
/// test, C x = A (B x). Each is also compared with the first result that passed: integers must be
/// equal, and floats within twice k u |A||B|, since each may be that far off.
std::unique_ptr<Reference> product_reference(const Call& call);

/// Compares results of one shape and type, dense in C order, for their bits. All NaNs are alike.
std::string differences(const ConstView& result, const ConstView& expected);

/// The first few entries of a dense vector that differ from the known ones, or "". Floats may
/// differ by `relative` times the larger of the entry and the root mean square.
std::string disagreement(const std::string& name, const ConstView& found, const ConstView& known,
                         double relative);

/// What rounding alone may do to a user's sum of so many terms.
double rounding_allowance(DType dtype, std::int64_t terms);

}  // namespace breakeven::measure
