// Times every variant of a workload, in every scope that it has.
#pragma once

#include "measure/stage.hpp"

namespace breakeven::measure {

enum class Detail : uint8_t {
  contenders,  ///< only those, and nothing but their times
  phases,      ///< every variant, with the GPU's phases
  ceilings,    ///< and with each row's share of its ceiling
  in_place,    ///< the same without trips
};

std::vector<Record> compare_variants(Lab& lab, const Workload& workload, double seconds,
                                     Detail detail);

/// Sets what limits a record, and how near it comes.
void rate_against_ceiling(Lab& lab, const Workload& workload, const Variant& variant,
                          Record& record);

/// Runs trials, and returns their records.
std::vector<Record> records_of(Lab& lab, std::vector<Trial>& trials, double seconds,
                               bool drops_losers = false);

}  // namespace breakeven::measure
