#include <cstring>

#include "core/shape.hpp"
#include "cpu/backend.hpp"
#include "hardware/simulated_gpu.hpp"

namespace breakeven::simulated {
namespace {

class QueuedBackend final : public GpuBackend {
 public:
  QueuedBackend(Gpu& gpu, int index) : gpu_(gpu), lock_(gpu.mutex), index_(index) {}
  ~QueuedBackend() override { gpu_.wait_for(-1); }

  Location location() const override { return Location::on_gpu(index_); }
  Buffer allocate(int64_t bytes) override { return gpu_.allocate(bytes, true); }
  bool is_pinned(const ConstView& view) const override { return hardware().is_pinned(view); }
  int64_t memory_cap() const override { return gpu_.memory_cap(); }
  int64_t available_memory() override { return gpu_.available_memory(); }

  void transfer(std::span<const Transfer> transfers) override {
    for (const auto& [from, to] : transfers) {
      const ConstView far = to.location.is_gpu() ? ConstView(to) : from;
      gpu_.require_own(far);
      if (from.location.is_gpu() == to.location.is_gpu() || !is_dense(far))
        throw std::logic_error("a transfer needs one side on the GPU, and that dense");
      gpu_.count_call();
      gpu_.run_some();
      host_copy(from, to);
    }
  }

  void copy(const ConstView& from, const View& to) override {
    queue([=, this] { cpu_.copy(from, to); }, from, to);
  }

  const char* add(const AddJob& job) override {
    // A launch takes a number in host memory by value.
    const bool takes_number = !job.b.location.is_gpu();
    uint64_t number = 0;
    if (takes_number) std::memcpy(&number, job.b.data, size_of(job.b.dtype));
    const auto work = [=, this] {
      AddJob launched = job;
      if (takes_number) launched.b.data = &number;
      cpu_.add(launched);
    };
    queue(work, job.a, takes_number ? job.a : job.b, job.out);
    return "simulated";
  }
  const char* sum(const SumJob& job) override {
    queue([=, this] { cpu_.sum(job); }, ConstView{job.terms, job.dtype, {job.depth()}, {0}});
    return "simulated";
  }
  void mix(const MixJob& job) override {
    queue([=, this] { cpu_.mix(job); }, job.inputs[0], job.outputs[0]);
  }

  std::array<Range, 2> scan_integers(const ConstMatrix& a, const ConstMatrix& b) override {
    wait(a, b);
    return cpu_.scan_integers(a, b);
  }
  std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                          double* norms) override {
    wait(a, b, Matrix::dense(norms, DType::float64, 1, a.rows + b.rows));
    return cpu_.scan_floats(a, b, norms);
  }

  void split(const SplitJob& job) override {
    queue([=, this] { cpu_.split(job); }, job.source);
  }
  void sum_offsets(const OffsetJob& job) override {
    queue([=, this] { cpu_.sum_offsets(job); });
  }
  void cast_verified(const ConstMatrix& from, const Matrix& to, Limits expected) override {
    queue([=, this] { cpu_.cast_verified(from, to, expected); }, from, to);
  }
  bool was_surprised() override {
    wait();
    return cpu_.was_surprised();
  }

  void multiply(const ProductKernel& kernel, const MultiplyJob& job) override {
    if (!kernel.applies(job, hardware().rates(location())))
      throw std::logic_error(std::string(kernel.name) + " was given a job that it cannot do");
    const auto work = [=, this, pairs = std::vector(job.pairs.begin(), job.pairs.end())] {
      MultiplyJob launched = job;
      launched.pairs = pairs;
      cpu_.multiply(*Hardware().rates(Location::host()).kernel_for(launched), launched);
    };
    const DirectJob last = job.batch.job(job, job.batch.count - 1);
    queue(work, job.a, job.b, job.out(), last.a, last.b, last.epilogue.out);
  }
  void join(const JoinJob& job) override {
    queue([=, this] { cpu_.join(job); }, job.epilogue.out);
  }
  void join_doubles(const double* values, const Epilogue& epilogue) override {
    queue([=, this] { cpu_.join_doubles(values, epilogue); }, epilogue.out);
  }
  void mirror(const Matrix& first, int64_t count, int64_t stride) override {
    queue([=, this] { cpu_.mirror(first, count, stride); }, first);
  }

  void wait() override { wait<>(); }
  int64_t finish() override {
    wait();
    return cpu_.finish();
  }

 private:
  void check(const ConstView& view) { gpu_.require_own(view); }
  void check(const ConstMatrix& matrix) { check(matrix.view(location())); }

  void queue(Gpu::Work work, const auto&... arrays) {
    (check(arrays), ...);
    gpu_.count_call();
    gpu_.queue(-1, std::move(work));
  }
  template <class... Arrays>
  void wait(const Arrays&... arrays) {
    queue([] {}, arrays...);
    gpu_.wait_for(-1);
  }

  Gpu& gpu_;
  std::scoped_lock<std::recursive_mutex> lock_;
  int index_;
  cpu::CpuBackend cpu_;
};

}  // namespace

std::unique_ptr<GpuBackend> open_backend(Gpu& gpu, int index) {
  return std::make_unique<QueuedBackend>(gpu, index);
}

}  // namespace breakeven::simulated
