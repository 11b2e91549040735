#include "core/threads.hpp"
#include "cuda/context.hpp"
#include "cuda/driver.hpp"
#include "cuda/errata.hpp"

namespace breakeven::cuda {
namespace {

class CudaBackend final : public GpuBackend {
 public:
  explicit CudaBackend(int index) : device_(index), context_(Context::of(index)), lock_(context_) {}

  ~CudaBackend() override {
    // After a failure: leave no work running, and no overflow for the next call to find.
    if (is_finished_) return;
    try {
      finish();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the first failure is on its way up
    }
  }

  Location location() const override { return Location::on_gpu(context_.index()); }
  Buffer allocate(int64_t bytes) override { return queue().allocate(bytes); }
  bool is_pinned(const ConstView& view) const override { return cuda::is_pinned(view); }
  int64_t memory_cap() const override { return cuda::memory_cap(context_.index()); }
  int64_t available_memory() override { return context_.available_memory(); }

  void transfer(std::span<const Transfer> transfers) override {
    context_.stager().transfer(transfers);
  }
  void copy(const ConstView& from, const View& to) override { cuda::copy(queue(), from, to); }

  const char* add(const AddJob& job) override { return cuda::add(queue(), job); }
  const char* sum(const SumJob& job) override { return cuda::sum(queue(), job); }
  void mix(const MixJob& job) override { cuda::mix(queue(), job); }

  std::array<Range, 2> scan_integers(const ConstMatrix& a, const ConstMatrix& b) override {
    return cuda::scan_integers(queue(), a, b);
  }
  std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                          double* norms) override {
    return cuda::scan_floats(queue(), a, b, norms);
  }

  void split(const SplitJob& job) override { cuda::split(queue(), job); }
  void cast_verified(const ConstMatrix& from, const Matrix& to, Limits expected) override {
    cuda::copy(queue(), from.view(location()), to.view(location()), expected);
  }
  bool was_surprised() override {
    wait();
    return context_.take(queue().surprise) != no_overflow;
  }
  void sum_offsets(const OffsetJob& job) override { cuda::sum_offsets(queue(), job); }
  void mirror(const Matrix& first, int64_t count, int64_t stride) override {
    cuda::mirror(queue(), first, count, stride);
  }

  void join(const JoinJob& job) override { cuda::join(queue(), job); }
  void join_doubles(const double* values, const Epilogue& epilogue) override {
    cuda::join_doubles(queue(), values, epilogue);
  }

  void multiply_by_cublas(const MultiplyJob& job) {
    is_finished_ = false;
    Cublas& cublas = context_.cublas();
    if (!job.pairs.empty())
      return job.for_each_pair(
          [&](const auto&... matrices) { cublas.multiply(matrices..., false); });
    MultiplyJob apart = job;
    std::array<Buffer, 2> copies;
    if (errata::overreads_shared_operands(usable_gpu(context_.index()).capability_major)) {
      copies = {set_apart(apart.a, apart.batch.a_stride, job.batch.count),
                set_apart(apart.b, apart.batch.b_stride, job.batch.count)};
    }
    cublas.multiply(apart.a, apart.b, job.out(), job.accumulates, apart.batch);
  }

  void wait() override { queue().wait(); }
  int64_t finish() override {
    wait();
    is_finished_ = true;
    return context_.take(context_.queue().overflow);
  }

  const Queue& queue() {
    is_finished_ = false;
    return context_.queue();
  }

 private:
  /// Replaces matrices that coincide or interleave by copies that lie end to end.
  Buffer set_apart(ConstMatrix& first, int64_t& stride, int64_t count) {
    if (count == 1 ||
        stride > (first.rows - 1) * first.row_stride + (first.cols - 1) * first.col_stride)
      return nullptr;
    const Dims shape{count, first.rows, first.cols};
    Buffer memory = allocate(count * first.bytes());
    copy({first.data, first.dtype, shape, {stride, first.row_stride, first.col_stride}, location()},
         {memory.get(), first.dtype, shape, row_major_strides(shape), location()});
    first = ConstMatrix::dense(memory.get(), first.dtype, first.rows, first.cols);
    stride = first.rows * first.cols;
    return memory;
  }

  DeviceGuard device_;
  Context& context_;
  std::scoped_lock<Context> lock_;
  bool is_finished_ = true;
};

/// For memory that its user may drop on any thread, with any context current.
template <class Memory>
Buffer freed_on(int index, Memory memory) {
  return {memory.release(), [index, free = memory.get_deleter()](void* address) {
            try {
              const DeviceGuard device(index);
              free(address);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch): CUDA has ended, and freed it
            }
          }};
}

}  // namespace

const Queue& queue_of(Backend& gpu) { return static_cast<CudaBackend&>(gpu).queue(); }

void multiply_by_cublas(Backend& gpu, const MultiplyJob& job) {
  static_cast<CudaBackend&>(gpu).multiply_by_cublas(job);
}

std::unique_ptr<GpuBackend> open(int index, void* caller_stream) {
  usable_gpu(index);
  // A default stream is that of the current context, which may be the caller's own.
  std::optional<DeviceGuard> device;
  if (current_gpu() != index) device.emplace(index);
  check(cudaStreamSynchronize(static_cast<cudaStream_t>(caller_stream)),
        "waiting for the caller's stream");
  device.reset();
  return std::make_unique<CudaBackend>(index);
}

Buffer allocate_array(int index, int64_t bytes) {
  usable_gpu(index);
  const DeviceGuard device(index);
  try {
    return freed_on(index, make_device_memory(bytes));
  } catch (const MemoryError&) {
    release_memory();
    return freed_on(index, make_device_memory(bytes));
  }
}

Buffer allocate_pinned(int64_t bytes) {
  check_host_memory(bytes);
  // It serves every GPU, so any that has been started will do.
  const std::vector<Context*> started = Context::all();
  const int index = current_gpu().value_or(started.empty() ? inventory().first_usable().value_or(0)
                                                           : started[0]->index());
  const DeviceGuard device(index);
  return freed_on(index, make_pinned(greater<int64_t>(bytes, 1)));
}

bool is_pinned(const ConstView& view) {
  const auto is_locked = [](const void* address) {
    // The runtime's call would start a context.
    static const auto get_attributes = BE_DRIVER(cuPointerGetAttributes);
    CUpointer_attribute wanted = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    unsigned type = 0;
    void* answer = &type;
    return get_attributes(1, &wanted, &answer, reinterpret_cast<CUdeviceptr>(address)) ==
               CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_HOST;
  };
  int64_t last = 0;
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  return is_locked(view.data) && is_locked(advance(view.data, view.dtype, last));
}

void release_memory() {
  if (!is_started() || inventory().gpus.empty()) return;
  for (Context* context : Context::all()) {
    if (context->is_held_here()) continue;
    const DeviceGuard device(context->index());
    const std::scoped_lock lock(*context);
    context->release_memory();
  }
}

}  // namespace breakeven::cuda
