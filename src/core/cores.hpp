// The cores that this process may use.
#pragma once

#include <sched.h>

namespace breakeven {

/// Its affinity at the first call, as it was before any OpenMP runtime bound a thread to one place.
const cpu_set_t& allowed_cores();

/// How many of those it can keep busy, given its CPU quota.
int usable_cores();

}  // namespace breakeven
