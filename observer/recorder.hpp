// Chooses launches to record, and records them.
#pragma once

#include <filesystem>

#include "libraries.hpp"
#include "observe/formats.hpp"

namespace breakeven::observing {

/// The two below must then be given the callbacks of modules and of the driver.
void start_recorder(const Request& request, const std::filesystem::path& folder,
                    CUpti_SubscriberHandle subscriber);

void on_module(const CUpti_ModuleResourceData& module);
void on_launch(const CUpti_CallbackData& call);

}  // namespace breakeven::observing
