// The process in which a user's code runs, so that a crash or a hang costs one setting and no more.
#pragma once

#include <breakeven/errors.hpp>
#include <functional>

#include "core/process.hpp"
#include "tune/worker/messages.hpp"

namespace breakeven::tuning {

/// The user's code crashed or ran out of time. what() completes "it ...".
struct WorkerFailure : Error {
  using Error::Error;
};

class WorkerClient {
 public:
  /// Starts it now, so that CUDA starts while the compiler runs. The greeting has "gpu", which
  /// is -1 for none, "profile", and for replays the "addresses" that they need.
  WorkerClient(const Json& greeting, std::function<void()> poll);

  /// Sends a request now, and again to every later worker.
  void establish(const Json& request);

  /// Also sends it to every later worker, but not to this one.
  void remember(const Json& request) { history_.push_back(request); }

  void forget() { history_.resize(1); }

  /// After a WorkerFailure, the next request starts another.
  Json ask(const Json& request);

 private:
  void start();
  Json receive();

  std::function<void()> poll_;
  std::vector<Json> history_;
  std::optional<Process> process_;
  std::string received_;
  size_t unanswered_ = 0;
};

}  // namespace breakeven::tuning
