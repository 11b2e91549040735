#include <cstring>
#include <set>
#include <utility>

#include "cpu/textbook.hpp"
#include "hardware/simulated_gpu.hpp"
#include "measure/stopwatch.hpp"

namespace breakeven::simulated {
namespace {

using Textbook = std::pair<Op, DType>;

class QueuedInstruments final : public cuda::Instruments {
 public:
  explicit QueuedInstruments(Gpu& gpu) : gpu_(gpu) {}
  ~QueuedInstruments() override { gpu_.run_all(); }

  void copy(const void* from, void* to, int64_t bytes, int stream) override {
    gpu_.require_own({gpu_.owns(to) ? to : from, DType::uint8, {bytes}, {1}});
    queue(stream, [=] { std::memcpy(to, from, bytes); });
  }
  void launch(cuda::Kernel kernel, const cuda::Geometry& /*geometry*/, void** arguments,
              int stream) override {
    const Textbook textbook = *static_cast<const Textbook*>(kernel);
    const TextbookJob job = *static_cast<const TextbookJob*>(arguments[0]);
    gpu_.require_own({job.out, textbook.second, {}, {}});
    queue(stream, [=] { cpu::run_textbook(textbook.first, textbook.second, job); });
  }
  cuda::KernelFacts facts(cuda::Kernel /*kernel*/, const cuda::Geometry& geometry) override {
    return {32, geometry.shared_bytes, 1, ""};
  }
  void wait(cuda::Wait /*how*/) override { gpu_.run_all(); }
  void wait_for_device() override { gpu_.run_all(); }

  int64_t cache_bytes() const override { return mebibyte; }
  void flush_cache() override { gpu_.run_all(); }
  double lost_share() override { return 0; }

  cuda::KernelTime time(const std::function<void()>& queue) override {
    gpu_.run_all();
    const measure::Stopwatch clock;
    queue();
    gpu_.wait_for(0);
    return {clock.seconds()};
  }
  int mark(int stream) override {
    const int number = static_cast<int>(marks_.size());
    marks_.push_back(0);
    queue(stream, [=, this] { marks_[number] = clock_.seconds(); });
    return number;
  }
  std::vector<double> take_marks() override {
    gpu_.run_all();
    const double first = std::ranges::min(marks_);
    for (double& seconds : marks_) seconds -= first;
    return std::exchange(marks_, {});
  }

  cuda::Kernel load_kernel(const std::string& /*path*/, const std::string& /*entry*/) override {
    throw DeviceError("the simulated GPU runs no machine code");
  }
  void* variable(const std::string& /*path*/, const std::string& /*symbol*/) override {
    return nullptr;
  }
  Buffer allocate_guarded(int64_t bytes, int /*alignment*/) override {
    return gpu_.allocate(bytes, false);
  }
  cuda::Kernel textbook_kernel(Op op, DType dtype, int /*per_thread*/) const override {
    return &*textbooks_.emplace(op, dtype).first;
  }

 private:
  void queue(int stream, Gpu::Work work) {
    gpu_.count_call();
    gpu_.queue(stream, std::move(work));
  }

  Gpu& gpu_;
  measure::Stopwatch clock_;
  std::vector<double> marks_;
  mutable std::set<Textbook> textbooks_;
};

}  // namespace

std::unique_ptr<cuda::Instruments> open_instruments(Gpu& gpu) {
  return std::make_unique<QueuedInstruments>(gpu);
}

}  // namespace breakeven::simulated
