// The questions that the command and Python ask about breakeven's own operations.
#pragma once

#include "measure/break_even.hpp"
#include "measure/problem.hpp"
#include "measure/streams.hpp"

namespace breakeven::measure {

struct Question {
  /// With no arrays they are random, of `size`. The options' dtype is that of the data.
  Call call;
  Size size;
  std::optional<Guest> guest;
};

/// Is the GPU worth it, and from what size?
Report compare(const Setup& setup, const Question& question);

/// Only breakeven's two sides, on exactly this call.
Report compare_sides(const Setup& setup, const Call& call);

/// Which launch settings suit the textbook kernel?
Report tune(const Setup& setup, const Question& question);

/// Do streams pay? The question's operation is add.
Report streams(const Setup& setup, const Question& question, StreamChoices choices);

constexpr int experiment_count = 6;

/// One of the classic experiments, or for 0 all of them.
Report experiments(const Setup& setup, int number,
                   const std::optional<Guest>& guest = std::nullopt);

/// Adds a workload's variants to a section, with their speed-ups and the verdict.
void add_comparison(Lab& lab, const Workload& workload, const std::string& title, double seconds,
                    Section& section);

/// Over random data of the problem's type.
Sweep sweep_for(Lab& lab, const Problem& problem);

}  // namespace breakeven::measure
