#include "ops/matmul.hpp"

#include <fmt/format.h>

#include <tuple>
#include <utility>
#include "cpu/backend.hpp"
#include "engine/streamed_product.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"
#include "ops/overflow.hpp"
#include "ops/placement.hpp"

namespace breakeven {
namespace {

constexpr const char* operation = "matmul";

/// The axes before the last two.
Dims stack_axes(const Dims& dims) { return {dims.begin(), dims.end() - lesser(dims.size(), 2)}; }

/// A stack of matrices, each seen as lines along the inner axis, or as the result.
template <class Void>
struct Stack {
  BasicMatrix<Void> first;
  Dims strides;  ///< along the result's stack axes
  Location location;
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

  int64_t count() const { return element_count(shape); }
  int64_t entries_each() const { return out.first.rows * out.first.cols; }

  /// Whether the matrices are too small to repay a plan each.
  bool shares_a_plan(const Architecture& architecture) const {
    constexpr int64_t longest_side = 1 << 16;
    const Extents size{out.first.rows, a.first.cols, out.first.cols};
    const double edge = is_float(out.first.dtype) ? architecture.stacked_float_edge
                                                  : architecture.stacked_integer_edge;
    return size.k > 0 && size.multiply_adds() <= edge * edge * edge &&
           greater(size.m, greater(size.k, size.n)) <= longest_side;
  }

  /// Calls visit(product) for products that cover the stack, until it returns false. With
  /// `in_batches`, each is a whole axis.
  void for_each_product(bool in_batches, const auto& visit) const {
    const auto product_at = [&](const auto& offsets, const Batch& batch) {
      return Product{a.first.moved(offsets[1]),
                     b.first.moved(offsets[2]),
                     out.first.moved(offsets[3]),
                     {offsets[0] * entries_each(), out.first.cols, 1},
                     {},
                     is_symmetric,
                     batch};
    };
    if (shape.empty()) return void(visit(product_at(Loop<4>::Offsets(), {})));
    const Dims numbering = row_major_strides(shape);
    Loop<4> loop(shape, {&numbering, &a.strides, &b.strides, &out.strides});
    if (in_batches)
      loop.lengthen_runs(ceil_div(64 * kibibyte, entries_each() * (a.first.cols + 1)));
    bool goes_on = true;
    loop.for_each_run(0, count(), [&](auto offsets, int64_t length) {
      const int64_t together = in_batches ? length : 1;
      for (; length > 0 && goes_on; length -= together) {
        goes_on = visit(product_at(offsets, {together, loop.step(1), loop.step(2), loop.step(3),
                                             loop.step(0) * entries_each()}));
        for (int i = 0; i < 4; ++i) offsets[i] += loop.step(i);
      }
    });
  }

  /// The first of those, which the others are like.
  Product first_product(const Rates& rates) const {
    Product first;
    for_each_product(shares_a_plan(*rates.architecture), [&](const Product& product) {
      first = product;
      return false;
    });
    return first;
  }
};

class MatmulJob final : public Job {
 public:
  MatmulJob(const ConstView& a, const ConstView& b, const View& out, const Options& options)
      : given_(a, b, out), options_(options) {}

  bool is_tiny() const override {
    return static_cast<double>(given_.count() * given_.entries_each()) *
               static_cast<double>(given_.a.first.cols + 1) <
           3e5;
  }

  double predict(const Rates& rates) const override {
    if (given_.count() * given_.entries_each() == 0) return 0;
    const Product first = given_.first_product(rates);
    const int64_t products = given_.count() / first.batch.count;
    cpu::CpuBackend host;
    // Each makes its own trip to a GPU.
    return static_cast<double>(products) * (ProductEngine(host, rates, 0, options_).predict(first) +
                                            (products > 1 ? 5 * rates.wait : 0));
  }

  void run(Location device, std::span<const ConstView> inputs, const View& out) const override {
    if (element_count(out.shape) == 0) return;
    const Stacks stacks(inputs[0], inputs[1], out);
    const int64_t overflow = multiply(device, stacks);
    // Blocked kernels round the two entries of a pair differently.
    if (given_.is_symmetric) mirror(stacks);
    if (overflow == no_overflow) return;

    const Dims index = unravel(overflow / stacks.entries_each(), stacks.shape);
    const int64_t entry = overflow % stacks.entries_each();
    const auto line = [&](const Stack<const void>& stack, int64_t number) {
      return stack.first.moved(offset_of(index, stack.strides))
          .block(number, 0, 1, stack.first.cols)
          .view(stack.location);
    };
    throw_overflow(operation, unravel(overflow, out.shape),
                   exact_dot(line(stacks.a, entry / stacks.out.first.cols),
                             line(stacks.b, entry % stacks.out.first.cols)),
                   out.dtype,
                   element_count(out.shape) == 1
                       ? nullptr
                       : holding({range_in(inputs[0]), range_in(inputs[1]), stacks.a.first.cols}));
  }

  /// Plans for a device with these rates from the values, which are read where they lie.
  void explain(const Rates& rates, int64_t scratch_limit) const {
    if (given_.count() * given_.entries_each() == 0) return;
    ProductEngine(*hardware().open(given_.a.location, options_.stream), rates, scratch_limit,
                  options_)
        .explain(given_.first_product(rates));
  }

 private:
  /// Returns the first entry that overflows.
  int64_t multiply(Location device, const Stacks& stacks) const {
    const Rates rates = hardware().rates(device);
    const std::unique_ptr<Backend> backend = hardware().open(device, options_.stream);
    ProductEngine engine(*backend, rates, hardware().scratch_limit(device), options_);
    const std::array places{stacks.a.location, stacks.b.location, stacks.out.location};
    const bool is_resident = std::ranges::count(places, device) == std::ssize(places);
    int64_t overflow = no_overflow;
    stacks.for_each_product(stacks.shares_a_plan(*rates.architecture), [&](const Product& product) {
      if (product.numbering.first > overflow) return true;
      if (product.numbering.first > 0 && options_.poll) options_.poll();
      if (is_resident) engine.multiply(product);
      overflow = lesser(overflow, is_resident ? backend->finish()
                                              : stream_product(static_cast<GpuBackend&>(*backend),
                                                               engine, product, places, options_));
      return true;
    });
    return overflow;
  }

  void mirror(const Stacks& stacks) const {
    const std::unique_ptr<Backend> backend = hardware().open(stacks.out.location, options_.stream);
    stacks.for_each_product(true, [&](const Product& product) {
      backend->mirror(product.out.is_row_major() ? product.out : product.out.transposed(),
                      product.batch.count, product.batch.out_stride);
      return true;
    });
    backend->finish();
  }

  Stacks given_;
  const Options& options_;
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

void matmul(const ConstView& a, const ConstView& b, const View& out, const Options& options) {
  const ResultSpec spec = matmul_result(a, b, options);
  check_output(out, spec.shape, operation);
  const DType dtype = computing_dtype(spec.dtype, out.dtype, options, operation);
  const auto run_into = [&](const View& target) {
    place_and_run(MatmulJob(a, b, target, options), {{a, b}}, target, options);
  };
  if (dtype == out.dtype && !may_overlap(a, out) && !may_overlap(b, out)) return run_into(out);
  const Array result(spec.shape, dtype, out.location);
  run_into(result);
  copy_after(options.stream, result, out);
}

Array matmul(const ConstView& a, const ConstView& b, const Options& options) {
  const ResultSpec spec = matmul_result(a, b, options);
  Array result(spec.shape, spec.dtype, spec.location);
  matmul(a, b, result, options);
  return result;
}

double predict_matmul(const ConstView& a, const ConstView& b, const Rates& rates,
                      const Options& options) {
  return MatmulJob(a, b, unallocated(matmul_result(a, b, options)), options).predict(rates);
}

Explanation explain_scheme(const ConstView& a, const ConstView& b, const Rates& rates,
                           Options options) {
  Explanation explanation;
  options.explanation = &explanation;
  MatmulJob(a, b, unallocated(matmul_result(a, b, options)), options)
      .explain(rates, rates.architecture->is_gpu ? 8 * gibibyte
                                                 : hardware().scratch_limit(Location::host()));
  return explanation;
}

Explanation explain_matmul(const ConstView& a, const ConstView& b, const Options& given) {
  const View out = unallocated(matmul_result(a, b, given));
  Explanation explanation = explain_placement(MatmulJob(a, b, out, given), {{a, b}}, out, given);
  Options options = given;
  options.explanation = &explanation;
  // One back end reads both.
  std::array operands{a, b};
  Array moved;
  if (a.location != b.location) {
    ConstView& far = operands[a.location.is_gpu() ? 0 : 1];
    moved = Array(far.shape, far.dtype);
    copy_after(options.stream, far, moved);
    far = moved;
  }
  MatmulJob(operands[0], operands[1], out, options)
      .explain(hardware().rates(explanation.device), hardware().scratch_limit(explanation.device));
  return explanation;
}

}  // namespace breakeven
