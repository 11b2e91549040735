// Writes down what the GPU does, and the calls in which the host spends its time.
#pragma once

#include <filesystem>

#include "libraries.hpp"
#include "observe/formats.hpp"

namespace breakeven::observing {

/// Until the process ends. With `times_calls`, on_call must be given the driver's callbacks.
CUptiResult start_log(const std::filesystem::path& folder, CUpti_SubscriberHandle subscriber,
                      bool times_calls);

void log(const Event& event);
void on_call(CUpti_CallbackId id, const CUpti_CallbackData& call);

/// A kernel's share of all kernels' time, as far as that has been reported.
double share_so_far(const std::string& entry);

}  // namespace breakeven::observing
