// The time that one question may take.
#pragma once

#include <breakeven/questions.hpp>

#include "core/portable.hpp"
#include "measure/stopwatch.hpp"

namespace breakeven::measure {

/// Sampling ends with the budget. What an answer cannot do without may take a quarter and two
/// seconds more, and past that the user is told.
class Budget {
 public:
  /// The seconds apply unless the setup has its own. Throws ValueError.
  Budget(Setup setup, double seconds);

  void set_default(double seconds) { seconds_ = setup_.budget_seconds.value_or(seconds); }

  double spent() const { return clock_.seconds(); }
  double left() const { return greater(0.0, seconds_ - spent()); }
  /// With the part of the grace that may be planned on.
  double left_at_most() const { return 1.25 * seconds_ + 1.25 - spent(); }

  /// Announces work that cannot be shortened, such as "making the data".
  void expect(double seconds, const std::string& work);

  void begin(std::string doing);
  void poll();

  /// What the user has been told, or "".
  const std::string& notice() const { return notice_; }

 private:
  void tell(const std::string& cause);

  Stopwatch clock_;
  Setup setup_;
  double seconds_;
  std::string doing_;
  std::string notice_;
};

}  // namespace breakeven::measure
