#include "measure/textbook.hpp"

#include "core/host_copy.hpp"
#include "core/shape.hpp"
#include "cpu/textbook.hpp"

namespace breakeven::measure {
namespace {

uint64_t step_of(const Problem& problem) {
  uint64_t bits = 0;
  if (traits_of(problem.call.op).takes_number)
    host_copy(problem.call.by.view(), {&bits, problem.dtype(), {}, {}});
  return bits;
}

}  // namespace

TextbookJob textbook_job(Op op, Arrays arrays) {
  TextbookJob job{arrays[0].data, arrays[array_count(op) - 1].data, arrays.back().data};
  job.cols = element_count(arrays[0].shape);
  if (!is_product(op)) return job;
  job.rows = arrays[0].shape[0];
  job.depth = arrays[0].shape[1];
  job.cols = arrays[1].shape[1];
  job.b_stride = arrays[1].strides[0];
  return job;
}

Variant textbook_loop(const Problem& problem) {
  return {"textbook loop", Variant::Kind::one_core,
          [op = problem.call.op, step = step_of(problem)](Arrays arrays) {
            TextbookJob job = textbook_job(op, arrays);
            job.step = step;
            cpu::run_textbook(op, arrays[0].dtype, job);
          }};
}

TextbookKernel::TextbookKernel(Lab& lab, const Problem& problem,
                               const std::optional<TextbookLaunch>& launch)
    : instruments_(&lab.instruments()),
      op_(problem.call.op),
      launch_(launch.value_or(is_product(op_) ? TextbookLaunch{16, 16} : TextbookLaunch{})),
      kernel_(instruments_->textbook_kernel(op_, problem.dtype(), launch_.per_thread)),
      step_(step_of(problem)) {
  if (!is_reduction(op_)) return;
  const std::array<uint64_t, 2> zeros{};
  scratch_ = Array({2}, DType::uint64, lab.gpu().value());
  copy(view(zeros.data(), {2}), scratch_);
}

TextbookJob TextbookKernel::job_for(Arrays arrays) const {
  TextbookJob job = textbook_job(op_, arrays);
  job.step = step_;
  job.scratch = scratch_.view().data;
  if (!is_product(op_) && launch_.y > 1) {
    job.rows = job.cols / arrays[0].shape.back();
    job.cols /= job.rows;
  }
  return job;
}

cuda::Geometry TextbookKernel::geometry_for(const TextbookJob& job) const {
  constexpr int64_t max_height = 65535;
  const bool has_depth = is_product(op_);
  cuda::Geometry geometry{.block = {launch_.x, launch_.y, 1}};
  if (launch_.per_thread == 0) {
    geometry.grid[0] = ceil_div(job.rows, launch_.x);
    return geometry;
  }
  const int64_t height = ceil_div(job.rows, launch_.y * (has_depth ? launch_.per_thread : 1));
  const int64_t layers = ceil_div(height, max_height);
  geometry.grid = {ceil_div(job.cols, launch_.x * (has_depth ? 1 : launch_.per_thread)),
                   ceil_div(height, layers), layers};
  if (is_reduction(op_)) geometry.shared_bytes = 8 * geometry.threads();
  return geometry;
}

void TextbookKernel::launch(Arrays arrays, int stream) const {
  TextbookJob job = job_for(arrays);
  void* argument = &job;
  instruments_->launch(kernel_, geometry_for(job), &argument, stream);
}

Variant TextbookKernel::variant() const {
  return {"textbook kernel", Variant::Kind::kernel,
          [kernel = *this](Arrays arrays) { kernel.launch(arrays, 0); }};
}

void TextbookKernel::describe(Arrays arrays, Record& record) const {
  const cuda::Geometry geometry = geometry_for(job_for(arrays));
  const cuda::KernelFacts facts = instruments_->facts(kernel_, geometry);
  record.launch = {geometry.block,  geometry.grid,      launch_.per_thread, {},
                   facts.registers, facts.shared_bytes, facts.occupancy};
  record.fault = facts.problem;
  record.is_refused = !facts.problem.empty();
}

}  // namespace breakeven::measure
