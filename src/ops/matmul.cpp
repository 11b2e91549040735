#include "ops/matmul.hpp"

#include <fmt/format.h>

#include <tuple>
#include <utility>
#include "cpu/backend.hpp"
#include "engine/batch.hpp"
#include "engine/streamed_product.hpp"
#include "ops/arrays.hpp"
#include "ops/machine.hpp"
#include "ops/overflow.hpp"
#include "ops/placement.hpp"

namespace breakeven {
namespace {

constexpr const char* operation = "matmul";

/// Host scratch of this size comes from the cache, and larger tiles gain nothing on a CPU.
constexpr int64_t host_scratch_limit = 480 * mebibyte;

/// The axes before the last two.
Dims stack_axes(const Dims& dims) { return {dims.begin(), dims.end() - lesser(dims.size(), 2)}; }

/// A stack of matrices, each seen as lines along the inner axis, or as the result.
template <class Void>
struct Stack {
  BasicMatrix<Void> first;
  Dims strides;  ///< along the result's stack axes
  Location location;

  BasicMatrix<Void> at(const Dims& index) const {
    BasicMatrix<Void> matrix = first;
    matrix.data = advance(matrix.data, matrix.dtype, offset_of(index, strides));
    return matrix;
  }
};

Stack<const void> lines_of(const ConstView& operand, bool is_b, const Dims& stack_shape) {
  const int last = operand.shape.size() - 1;
  ConstMatrix matrix{operand.data, operand.dtype, 1, operand.shape[last], 0, operand.strides[last]};
  if (last > 0) {
    matrix.rows = operand.shape[last - 1];
    matrix.row_stride = operand.strides[last - 1];
    if (is_b) matrix = matrix.transposed();
  }
  return {matrix,
          broadcast_strides(stack_axes(operand.shape), stack_axes(operand.strides), stack_shape),
          operand.location};
}

/// The three arrays of a call as stacks of one shape. A vector is a matrix of one line.
struct Stacks {
  Dims shape;
  Stack<const void> a;
  Stack<const void> b;
  Stack<void> out;
  bool is_symmetric = false;  ///< floats, of the form x @ x.T

  Stacks(const ConstView& a_view, const ConstView& b_view, const View& out_view)
      : shape(broadcast_shapes(stack_axes(a_view.shape), stack_axes(b_view.shape)).value()),
        a(lines_of(a_view, false, shape)),
        b(lines_of(b_view, true, shape)),
        out{{out_view.data, out_view.dtype, a.first.rows, b.first.rows,
             a_view.shape.size() > 1 ? out_view.strides[shape.size()] : 0,
             b_view.shape.size() > 1 ? out_view.strides.back() : 1},
            {out_view.strides.begin(), out_view.strides.begin() + shape.size()},
            out_view.location} {
    // Where one B serves a stack that lies end to end, that stack is one tall matrix.
    for (int axis = shape.size() - 1; axis >= 0 && a_view.shape.size() > 1; --axis) {
      const auto continues = [&](const auto& stack) {
        return stack.strides[axis] == stack.first.rows * stack.first.row_stride;
      };
      if (shape[axis] != 1 && !(b.strides[axis] == 0 && continues(a) && continues(out))) break;
      out.first.rows = a.first.rows *= std::exchange(shape[axis], 1);
    }
    const auto place_of = [](const Stack<const void>& stack) {
      const auto& [data, dtype, rows, cols, row_stride, col_stride] = stack.first;
      return std::tuple(data, dtype, rows, row_stride, cols > 1 ? col_stride : 0, stack.location);
    };
    is_symmetric = is_float(out.first.dtype) && a.first.rows > 1 && place_of(a) == place_of(b) &&
                   a.strides == b.strides;
  }

  Extents size() const { return {out.first.rows, a.first.cols, out.first.cols}; }

  /// Calls multiply(batch) for stretches that cover the stack, until it returns an overflow.
  int64_t for_each_batch(const auto& multiply) const {
    const Dims numbering = row_major_strides(shape);
    const Loop<4> loop(shape, {&numbering, &a.strides, &b.strides, &out.strides});
    int64_t first_overflow = no_overflow;
    loop.for_each_run(0, count(), [&](const auto& offsets, int64_t length) {
      const auto stretch = [&](const auto& stack, int i) {
        const auto& [data, dtype, rows, cols, row_stride, col_stride] = stack.first;
        return BasicView{advance(data, dtype, offsets[i]),
                         dtype,
                         {length, rows, cols},
                         {loop.step(i), row_stride, col_stride},
                         stack.location};
      };
      if (first_overflow == no_overflow)
        first_overflow =
            multiply(BatchedProduct{stretch(a, 1), stretch(b, 2), stretch(out, 3),
                                    offsets[0] * entries_each(), entries_each(), is_symmetric});
    });
    return first_overflow;
  }

  int64_t count() const { return element_count(shape); }
  int64_t entries_each() const { return out.first.rows * out.first.cols; }

  Product product(int64_t number) const {
    const Dims index = unravel(number, shape);
    return {a.at(index), b.at(index), out.at(index), {number * entries_each(), out.first.cols, 1},
            {},          is_symmetric};
  }
};

class MatmulJob final : public Job {
 public:
  MatmulJob(const ConstView& a, const ConstView& b, const View& out, const Options& options,
            const Overrides& overrides)
      : given_(a, b, out), options_(options), overrides_(overrides) {}

  bool is_tiny() const override {
    return static_cast<double>(given_.count() * given_.entries_each()) *
               static_cast<double>(given_.a.first.cols + 1) <
           3e5;
  }

  double predict(const Rates& rates) const override {
    if (given_.count() * given_.entries_each() == 0) return 0;
    if (is_batched(given_, rates.is_gpu))
      return predict_batch(given_.size(), given_.count(), given_.out.first.dtype, rates);
    // Each matrix of a stack makes its own trip to a GPU.
    const double each = ProductEngine::predict(given_.product(0), rates, options_);
    return static_cast<double>(given_.count()) * (each + (given_.count() > 1 ? 5 * rates.wait : 0));
  }

  void run(Location device, std::span<const ConstView> inputs, const View& out) const override {
    if (element_count(out.shape) == 0) return;
    const Stacks stacks(inputs[0], inputs[1], out);
    int64_t overflow = no_overflow;
    if (is_batched(stacks, device.is_gpu())) {
      note_batch();
      const Rates rates = device.is_gpu() ? gpu_profile(device.gpu).rates : cpu_rates();
      overflow = stacks.for_each_batch([&](const BatchedProduct& batch) {
        if (batch.first_number > 0 && options_.poll) options_.poll();
        return run_batch(device, batch, rates, options_);
      });
    } else {
      overflow = device.is_gpu() ? run_on_gpu(device.gpu, stacks) : run_on_cpu(stacks);
    }
    // Blocked kernels round the two entries of a pair differently.
    if (given_.is_symmetric) mirror(stacks);
    if (overflow == no_overflow) return;

    const Product product = stacks.product(overflow / stacks.entries_each());
    const int64_t entry = overflow % stacks.entries_each();
    const auto line = [](const ConstMatrix& lines, int64_t index, Location location) {
      return lines.block(index, 0, 1, lines.cols).view(location);
    };
    throw_overflow(operation, unravel(overflow, out.shape),
                   exact_dot(line(product.a, entry / product.out.cols, stacks.a.location),
                             line(product.b, entry % product.out.cols, stacks.b.location)),
                   out.dtype,
                   element_count(out.shape) == 1
                       ? nullptr
                       : holding({range_in(inputs[0]), range_in(inputs[1]), product.a.cols}));
  }

  /// Plans for `device` from the values, which are read where they lie.
  void explain(Location device) const {
    if (given_.count() * given_.entries_each() == 0) return;
    if (is_batched(given_, device.is_gpu())) return note_batch();
    Product product = given_.product(0);
    Location data = given_.a.location;
    Array moved;
    if (data != given_.b.location) {
      ConstMatrix& far = data.is_gpu() ? product.a : product.b;
      moved = Array({far.rows, far.cols}, far.dtype);
      copy_after(options_.stream, far.view(data.is_gpu() ? data : given_.b.location), moved);
      far = matrix_of(moved.view());
      data = Location::host();
    }
    engine(*open_backend(data, options_.stream), device).explain(product);
  }

 private:
  void mirror(const Stacks& stacks) const {
    const std::unique_ptr<Backend> backend = open_backend(stacks.out.location, options_.stream);
    stacks.for_each_batch([&](const BatchedProduct& batch) {
      Matrix first = stacks.out.first;
      first.data = batch.out.data;
      backend->mirror(first.is_row_major() ? first : first.transposed(), batch.out.shape[0],
                      batch.out.strides[0]);
      return no_overflow;
    });
    backend->finish();
  }

  bool is_batched(const Stacks& stacks, bool is_gpu) const {
    return stacks.count() > 1 && !overrides_.scheme &&
           suits_batch(stacks.size(), stacks.out.first.dtype, is_gpu);
  }

  void note_batch() const {
    if (options_.explanation == nullptr) return;
    options_.explanation->scheme =
        name_of(is_float(given_.out.first.dtype) ? Scheme::native : Scheme::direct);
    options_.explanation->scheme_reason = "the stack's matrices are small, and run as one batch";
    options_.explanation->tiles = 1;
  }

  ProductEngine engine(Backend& backend, Location device) const {
    if (!device.is_gpu()) return {backend, cpu_rates(), host_scratch_limit, options_, overrides_};
    // Within this share, scratch stays cached between calls and leaves room for the user's arrays.
    const int64_t limit =
        lesser(cuda::usable_gpu(device.gpu).memory_bytes / 8, cuda::memory_cap(device.gpu) / 2);
    return {backend, gpu_profile(device.gpu).rates, limit, options_, overrides_};
  }

  /// Calls multiply(product) until it returns an overflow.
  template <class Multiply>
  int64_t for_each_product(const Stacks& stacks, const Multiply& multiply) const {
    for (int64_t number = 0; number < stacks.count(); ++number) {
      if (number > 0 && options_.poll) options_.poll();
      if (const int64_t overflow = multiply(stacks.product(number)); overflow != no_overflow) {
        return overflow;
      }
    }
    return no_overflow;
  }

  int64_t run_on_cpu(const Stacks& stacks) const {
    cpu::CpuBackend cpu(options_.method);
    ProductEngine products = engine(cpu, Location::host());
    return for_each_product(stacks, [&](const Product& product) {
      products.multiply(product);
      return cpu.finish();
    });
  }

  int64_t run_on_gpu(int index, const Stacks& stacks) const {
    const auto gpu = cuda::open(index, options_.stream);
    ProductEngine products = engine(*gpu, gpu->location());
    const bool is_resident =
        stacks.a.location.is_gpu() && stacks.b.location.is_gpu() && stacks.out.location.is_gpu();
    return for_each_product(stacks, [&](const Product& product) {
      if (is_resident) {
        products.multiply(product);
        return gpu->finish();
      }
      return stream_product(*gpu, products, product.a.view(stacks.a.location),
                            product.b.view(stacks.b.location),
                            product.out.view(stacks.out.location), product.numbering, options_);
    });
  }

  Stacks given_;
  const Options& options_;
  const Overrides& overrides_;
};

[[noreturn]] void refuse_shapes(const ConstView& a, const ConstView& b, const std::string& cause) {
  throw ValueError(fmt::format("{}: cannot multiply shapes {} and {}: {}", operation,
                               to_string(a.shape), to_string(b.shape), cause));
}

}  // namespace

ResultSpec matmul_result(const ConstView& a, const ConstView& b, const Options& options) {
  check_view(a, operation, "A");
  check_view(b, operation, "B");
  if (a.shape.empty() || b.shape.empty()) refuse_shapes(a, b, "an operand is a scalar");
  const int64_t b_rows = b.shape[greater(0, b.shape.size() - 2)];
  if (a.shape.back() != b_rows) {
    refuse_shapes(a, b, fmt::format("A has {} columns but B has {} rows", a.shape.back(), b_rows));
  }
  const auto stack_shape = broadcast_shapes(stack_axes(a.shape), stack_axes(b.shape));
  if (!stack_shape) refuse_shapes(a, b, "their stacks do not broadcast");

  ResultSpec spec{*stack_shape,
                  result_dtype(promote(a.dtype, b.dtype), is_float(a.dtype) || is_float(b.dtype),
                               options, operation),
                  common_location({{a, b}}, operation)};
  if (a.shape.size() > 1) spec.shape.push_back(a.shape[a.shape.size() - 2]);
  if (b.shape.size() > 1) spec.shape.push_back(b.shape.back());
  return spec;
}

void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options,
            const Overrides& overrides) {
  const ResultSpec spec = matmul_result(a, b, options);
  check_output(out, spec.shape, operation);
  const DType dtype = computing_dtype(spec.dtype, out.dtype, options, operation);
  const auto run_into = [&](const View& target) {
    place_and_run(MatmulJob(a, b, target, options, overrides), {{a, b}}, target, options);
  };
  if (dtype == out.dtype && !may_overlap(a, out) && !may_overlap(b, out)) return run_into(out);
  const Array result(spec.shape, dtype, out.location);
  run_into(result);
  copy_after(options.stream, result, out);
}

void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options) {
  matmul(a, b, out, options, {});
}

Array matmul(const ConstView& a, const ConstView& b, const Options& options) {
  const ResultSpec spec = matmul_result(a, b, options);
  Array result(spec.shape, spec.dtype, spec.location);
  matmul(a, b, result, options);
  return result;
}

double predict_matmul(const ConstView& a, const ConstView& b, const Rates& rates,
                      const Options& options) {
  return MatmulJob(a, b, unallocated(matmul_result(a, b, options)), options, {}).predict(rates);
}

Explanation explain_scheme(const ConstView& a, const ConstView& b, const Rates& rates,
                           Options options) {
  Explanation explanation;
  options.explanation = &explanation;
  cpu::CpuBackend cpu;
  ProductEngine(cpu, rates, rates.is_gpu ? 8 * gibibyte : host_scratch_limit, options, {})
      .explain(Stacks(a, b, unallocated(matmul_result(a, b, options))).product(0));
  return explanation;
}

Explanation explain_matmul(const ConstView& a, const ConstView& b, const Options& given) {
  const View out = unallocated(matmul_result(a, b, given));
  Explanation explanation;
  Options options = given;
  options.explanation = &explanation;
  const Overrides none;
  const MatmulJob job(a, b, out, options, none);
  explanation = explain_placement(job, {{a, b}}, out, options);
  job.explain(explanation.device);
  return explanation;
}

}  // namespace breakeven
