#include "measure/budget.hpp"

#include <fmt/format.h>

#include <breakeven/errors.hpp>

#include "core/units.hpp"

namespace breakeven::measure {

Budget::Budget(Setup setup, double seconds)
    : setup_(std::move(setup)), seconds_(setup_.budget_seconds.value_or(seconds)) {
  if (!(seconds_ > 0)) throw ValueError("the budget must be a positive number of seconds");
}

void Budget::expect(double seconds, const std::string& work) {
  if (seconds > left_at_most())
    tell(fmt::format("{} takes about {}", work, format_seconds(seconds)));
}

void Budget::begin(std::string doing) {
  doing_ = std::move(doing);
  poll();
}

void Budget::poll() {
  if (left_at_most() < -0.5)
    tell(fmt::format("the least that an answer needs is not done ({})", doing_));
  if (setup_.progress) setup_.progress(doing_, 1 - left() / seconds_);
}

void Budget::tell(const std::string& cause) {
  if (!setup_.budget_seconds || !notice_.empty()) return;
  notice_ = fmt::format("The budget of {:g} s cannot hold: {}.", seconds_, cause);
  if (setup_.notice) setup_.notice(notice_);
}

}  // namespace breakeven::measure
