// Tries settings in the worker until all are known or time is up, then races the best.
#pragma once

#include "tune/analysis.hpp"
#include "tune/search/journal.hpp"
#include "tune/search/search.hpp"
#include "tune/worker/worker_client.hpp"

namespace breakeven::tuning {

class Tuner {
 public:
  /// `hardware` names the GPU, so that another does not resume this one's run.
  Tuner(Program& program, Analysis& analysis, WorkerClient& worker, const std::string& hardware);

  /// Adds the table of launches to the section, with notes and the verdict.
  void run(double seconds, Section& section);

  /// Empty where no setting is right.
  std::optional<Setting> winner();

  /// The worker's number for the result on which the settings agree, or -1 with a reference.
  int agreed_answer() const;

 private:
  size_t choose_next();
  Outcome attempt(size_t number);
  void enter(size_t number, const Outcome& outcome, bool is_resumed);
  bool is_right(const Outcome& outcome) const;
  std::optional<size_t> best() const;
  std::optional<size_t> baseline();
  void settle_agreement(Section& section);
  void race(double seconds);
  std::string verdict(const std::vector<Record>& records, Section& section);

  Program& program_;
  Analysis& analysis_;
  WorkerClient& worker_;
  std::vector<Candidate> candidates_;
  Search search_;
  Journal journal_;
  bool has_reference_;
  std::map<size_t, Outcome> outcomes_;
  int answers_ = 0;
};

}  // namespace breakeven::tuning
