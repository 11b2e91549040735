#pragma once

#include "plan/profile.hpp"

namespace breakeven::measure {

/// Measures the rates of the CPU and of each kind of GPU here, in a few seconds.
Profile calibrate();

}  // namespace breakeven::measure
