// The questions beside the public ones, about breakeven's own operations.
#pragma once

#include "measure/break_even.hpp"
#include "measure/problem.hpp"
#include "measure/streams.hpp"

namespace breakeven::measure {

/// Only breakeven's two sides, on exactly this call.
Report compare_sides(const Setup& setup, const Call& call);

/// Do streams pay? The question's operation is add.
Report streams(const Operation& question, const Setup& setup, StreamChoices choices);

constexpr int experiment_count = 6;

/// One of the classic experiments, or for 0 all of them.
Report experiments(const Setup& setup, int number,
                   const std::optional<Guest>& guest = std::nullopt);

/// A report of one section.
Report finish(Lab& lab, Section& section);

/// Adds a workload's variants to a section, with their speed-ups and the verdict.
void add_comparison(Lab& lab, const Workload& workload, const std::string& title, double seconds,
                    Section& section);

/// Over random data of the problem's type.
Sweep sweep_for(Lab& lab, const Problem& problem);

}  // namespace breakeven::measure
