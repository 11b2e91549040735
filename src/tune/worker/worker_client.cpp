#include "tune/worker/worker_client.hpp"

#include <fmt/format.h>

#include "core/settings.hpp"
#include "measure/stopwatch.hpp"

namespace breakeven::tuning {

WorkerClient::WorkerClient(const Json& greeting, std::function<void()> poll)
    : poll_(std::move(poll)), history_(1, greeting) {
  start();
}

void WorkerClient::start() {
  process_.emplace(std::vector{(install_folder() / "bin/breakeven-worker").string()},
                   Process::Channel::descriptor_3);
  received_.clear();
  process_->send(as_line(history_[0]));
  unanswered_ = 1;
}

void WorkerClient::establish(const Json& request) {
  ask(request);
  remember(request);
}

Json WorkerClient::ask(const Json& request) {
  const size_t known = process_ ? history_.size() : 1;
  if (!process_) start();
  try {
    for (; unanswered_ > 0; --unanswered_) receive();
    for (size_t i = known; i < history_.size(); ++i) {
      process_->send(as_line(history_[i]));
      receive();
    }
  } catch (const WorkerFailure& failure) {
    throw DeviceError(fmt::format("the worker process cannot start: it {}", failure.what()));
  }
  process_->send(as_line(request));
  return receive();
}

Json WorkerClient::receive() {
  const auto fail = [&](const std::string& cause) {
    process_.reset();
    throw WorkerFailure(cause);
  };
  double allowed = 0;
  measure::Stopwatch running;
  while (true) {
    const size_t end = received_.find('\n');
    if (end == std::string::npos) {
      poll_();
      if (allowed > 0 && running.seconds() > allowed)
        fail(fmt::format("was stopped after {:g} s: --timeout allows more", allowed));
      if (!process_->receive(received_, 0.02))
        fail("crashed: " + process_->failure().value_or("it called exit"));
      continue;
    }
    const Json message = Json::parse(received_.substr(0, end), nullptr, false);
    received_.erase(0, end + 1);
    if (message.contains("answer")) return message["answer"];
    if (message.contains("watch")) {
      allowed = message["watch"];
      running = {};
      continue;
    }
    if (!message.contains("error")) fail("crashed: it wrote to the worker's own descriptor");
    const std::string cause = message["error"];
    if (message["kind"] == "memory") throw MemoryError(cause);
    if (message["kind"] == "value") throw ValueError(cause);
    // After a fault in a kernel, CUDA refuses all else in that process.
    fail(cause.find("illegal memory access") == std::string::npos
             ? "crashed: " + cause
             : "reads or writes outside its buffers: CUDA reports an illegal address");
  }
}

}  // namespace breakeven::tuning
