// What records mean, in sentences.
#pragma once

#include <breakeven/report.hpp>

namespace breakeven::measure {

/// Such as "GPU, pinned memory".
std::string describe(Scope scope);

/// Such as "256", "16 x 16" or "128, 4 a thread, TILE=8".
std::string describe(const Launch& launch);

/// Such as "12.5x".
std::string format_ratio(double ratio);

/// Sets the speed-ups, the operations that repay the copies and the verdict, from one job's
/// variants.
void judge_variants(const std::vector<Record>& records, Section& section);

/// Such as "add_cpu on one core".
std::string name_as_baseline(const Record& cpu);

/// The winner and its ties among ranked launches, and its gain over the `usual` one, if that ran.
std::string launch_verdict(const std::vector<Record>& records, const Record* usual = nullptr,
                           const char* whose = "a ");

/// A sentence on what limits a timed launch.
std::string limit_of(const Record& record, int multiprocessors);

/// The same among ranked versions of one job.
std::string version_verdict(const std::vector<Record>& records);

/// The gain of `fast` over `slow`.
SpeedUp speed_up(const Record& fast, const Record& slow, std::string includes);

/// Fails the section if a record is wrong, and notes what the reader should know of the samples.
/// `busy` is a sentence for the verdict, and `overrun` one for the notes.
void review(Section& section, const std::string& busy = "", const std::string& overrun = "");

}  // namespace breakeven::measure
