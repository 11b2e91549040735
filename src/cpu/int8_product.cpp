// The int8 products that oneDNN does for us, on our threads.
#include <dnnl_threadpool.h>
#include <fmt/format.h>

#include <dnnl_threadpool_iface.hpp>

#include "core/threads.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

class OurThreads final : public dnnl::threadpool_interop::threadpool_iface {
 public:
  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return thread_count() < threads_; }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}

  void parallel_for(int count, const std::function<void(int, int)>& body) override {
    parallel_team(count, [&](int member) { body(member, count); });
  }

 private:
  int threads_ = thread_count();
};

}  // namespace

void multiply_planes(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
  if (isa().matrix == MatrixIsa::none) return multiply_planes_by_pairs(a, b, out);
  OurThreads threads;
  const int32_t no_offset = 0;
  // This entry point is exact. oneDNN's matmul primitive rounds sums above 2^24.
  const dnnl_status_t status = dnnl_threadpool_interop_gemm_s8s8s32(
      'N', 'T', 'F', a.rows, b.rows, a.cols, 1, a.at<int8_t>(0, 0), a.row_stride, 0,
      b.at<int8_t>(0, 0), b.row_stride, 0, 0, out.at<int32_t>(0, 0), out.row_stride, &no_offset,
      static_cast<dnnl::threadpool_interop::threadpool_iface*>(&threads));
  if (status == dnnl_out_of_memory) throw MemoryError("oneDNN is out of host memory");
  if (status != dnnl_success) {
    throw DeviceError(fmt::format("oneDNN failed with status {}", static_cast<int>(status)));
  }
}

}  // namespace breakeven::cpu
