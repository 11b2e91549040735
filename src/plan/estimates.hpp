// Rates from what the hardware says of itself, where none have been measured.
#pragma once

#include <breakeven/devices.hpp>

#include "backend/architecture.hpp"

namespace breakeven {

Rates estimate_rates(const CpuInfo& cpu);
Rates estimate_rates(const GpuInfo& gpu);

}  // namespace breakeven
