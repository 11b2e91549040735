#include "engine/product.hpp"

#include <fmt/format.h>

#include <bit>

#include "backend/blas_layout.hpp"
#include "engine/strassen.hpp"
#include "engine/tile_runner.hpp"
#include "plan/product_cost.hpp"
#include "plan/strassen_plan.hpp"

namespace breakeven {
namespace {

using Grounds = Decision::Grounds;

/// Planes are padded, so the smallest products need more than 4 times their own size.
constexpr int64_t least_scratch_limit = mebibyte;

/// The side of the corner of an operand that stands for the whole.
constexpr int64_t sample_edge = 32;

ConstMatrix corner(const ConstMatrix& operand) {
  return operand.block(0, 0, sample_edge, sample_edge);
}

/// Wrapping cannot tell unsigned from signed, and signed values need fewer moduli.
Product with_signed_operands(Product product) {
  for (ConstMatrix* operand : {&product.a, &product.b}) {
    if (is_unsigned_integer(operand->dtype) &&
        size_of(operand->dtype) >= size_of(product.out.dtype)) {
      operand->dtype = integer_dtype(size_of(operand->dtype), true);
    }
  }
  return product;
}

/// The form that the kernels want: the result dense along its rows.
Product normalised(const Product& product, const Options& options) {
  Product result = product;
  if (!product.out.is_row_major()) {
    // A carry's layout is free, as long as every part of the inner axis uses the same.
    Carry carry = product.carry;
    carry.row_stride = product.out.rows;
    result = {product.b,
              product.a,
              product.out.transposed(),
              product.numbering.transposed(),
              carry,
              product.is_triangle,
              product.batch};
    std::swap(result.batch.a_stride, result.batch.b_stride);
  }
  const bool wraps = options.overflow == Overflow::wrap && !is_float(product.out.dtype);
  return wraps && product.batch.count == 1 ? with_signed_operands(result) : result;
}

ProductTask task_of(const Product& product, const Rates& rates, const Options& options) {
  const auto& [a, b, out, numbering, carry, is_triangle, batch] = product;
  const Architecture& architecture = *rates.architecture;
  const auto is_aligned = [](const ConstMatrix& matrix) {
    const int64_t pitch = matrix.is_row_major() ? matrix.row_stride : matrix.col_stride;
    return (reinterpret_cast<uintptr_t>(matrix.data) | pitch * size_of(matrix.dtype)) % 16 == 0;
  };
  const bool aligns = lesser(out.rows, out.cols) >= architecture.least_aligned_lines &&
                      a.cols >= 32 && is_aligned(out);
  const auto suits_blas = [&, &result = out](ConstMatrix operand, int64_t stride) {
    if (architecture.runs_dots_backwards && result.rows * result.cols == 1)
      operand.col_stride = magnitude(operand.col_stride);
    return operand.dtype == result.dtype && stride >= 0 && BlasLayout::of(operand).has_value() &&
           (!aligns || is_aligned(operand));
  };
  const auto out_layout = BlasLayout::of(out);
  const bool is_one = batch.count == 1;
  const bool out_suits_blas = out_layout && out_layout->row_major &&
                              (is_one || batch.out_stride >= out.rows * out_layout->leading);
  const bool suits_int8_kernels =
      architecture.plane_lines == 1 || (out.cols % 16 == 0 && is_aligned(out));
  ProductTask task{.size = {out.rows, a.cols, out.cols},
                   .a = a.dtype,
                   .b = b.dtype,
                   .out = out.dtype,
                   .wraps = options.overflow == Overflow::wrap,
                   .is_triangle = is_triangle,
                   .is_partial = carry.is_used(),
                   .a_suits_blas = suits_blas(a, batch.a_stride),
                   .b_suits_blas = suits_blas(b, batch.b_stride),
                   .out_suits_blas = out_suits_blas,
                   .out_suits_planes = size_of(out.dtype) == 4 && out_suits_blas &&
                                       out.row_stride >= out.cols && suits_int8_kernels,
                   .rates = rates,
                   .batch = batch,
                   .out_is_tall = is_one || (batch.out_stride == out.rows * out.row_stride &&
                                             batch.number_step == out.rows * numbering.row_step),
                   .needs_library = options.method == Method::native,
                   .a_strides = {a.row_stride, a.col_stride},
                   .b_strides = {b.row_stride, b.col_stride}};
  task.scratch_limit = greater(least_scratch_limit, 4 * task.data_bytes());
  return task;
}

}  // namespace

/// A product with its plan, and what the plan has learnt of its operands.
struct ProductEngine::Prepared {
  Product product;
  Decision decision;
  std::array<Buffer, 3> memory;  ///< the lines' norms, and operands cast to the result's type
};

void ProductEngine::multiply(const Product& product) {
  if (product.a.cols == 0) {
    // Every type's zero is all zero bits, so the integer kernel serves for floats too.
    Matrix bits = product.out;
    bits.dtype = integer_dtype(size_of(bits.dtype), false);
    const auto empty = [](int64_t lines) {
      return ConstMatrix{nullptr, DType::int8, lines, 0, 0, 0};
    };
    const MultiplyJob job{{empty(bits.rows), empty(bits.cols), 0, {.out = bits}}};
    const ProductKernel& kernel = *rates_.kernel_for(job);
    backend_.multiply(kernel, job);
    note_kernel(options_, kernel.name);
    return explain(product);
  }
  if (is_settled_early(product)) return;
  Prepared prepared = prepare(product, rates_.architecture->guesses_ranges &&
                                           !product.carry.is_used() && product.batch.count == 1);
  while (!run(prepared)) prepared = prepare(product, false);
  if (options_.explanation != nullptr) describe(prepared.decision, *options_.explanation);
}

bool ProductEngine::is_settled_early(const Product& product) {
  // Unless the operands are sparse, the first few terms make every entry true. With half of them
  // true, three more terms make a false entry less than half as likely.
  const int64_t few = 16 + 3 * std::bit_width<uint64_t>(product.out.rows * product.out.cols);
  const bool are_bools = product.a.dtype == DType::boolean && product.b.dtype == DType::boolean &&
                         product.out.dtype == DType::boolean;
  if (!are_bools || !rates_.architecture->samples_bools || product.a.cols < 2 * few ||
      product.carry.is_used() || product.batch.count > 1)
    return false;
  const auto are_all_true = [&](int64_t rows, int64_t cols) {
    const Matrix out = product.out.block(0, 0, rows, cols);
    if (options_.explanation != nullptr) options_.explanation->kernels.clear();
    multiply({product.a.block(0, 0, rows, few), product.b.block(0, 0, cols, few), out});
    return backend_.scan_integers(out, out.block(0, 0, 1, 1))[0].low == 1;
  };
  const Explanation before =
      options_.explanation == nullptr ? Explanation() : *options_.explanation;
  if (are_all_true(2, 2) && are_all_true(product.out.rows, product.out.cols)) return true;
  if (options_.explanation != nullptr) *options_.explanation = before;
  return false;
}

void ProductEngine::explain(const Product& product) {
  if (options_.explanation == nullptr) return;
  if (product.a.cols == 0) {
    options_.explanation->scheme = name_of(Scheme::direct);
    options_.explanation->scheme_reason = "the inner size is 0, so every entry is zero";
    return;
  }
  const Decision decision = prepare(product, false).decision;
  describe(decision, *options_.explanation);
  if (decision.plan.is_possible()) note_kernel(options_, decision.plan.kernel->name);
}

double ProductEngine::predict(const Product& given) {
  constexpr double not_worth_a_sample = 20e-6;
  const Product product = normalised(given, options_);
  const ProductTask task = task_of(product, rates_, options_);
  if (is_float(task.out))
    return task.needs_library ? plan_native(task).seconds : predict_product(task, {}, {});
  const double direct =
      plan_integers(task, range_of(task.a), range_of(task.b), Scheme::direct).seconds;
  if (task.needs_library || task.size.k == 0 || direct < not_worth_a_sample) return direct;
  const auto [a, b] = backend_.scan_integers(corner(product.a), corner(product.b));
  return predict_product(task, a, b);
}

ProductEngine::Prepared ProductEngine::start(const Product& product, const Options& options,
                                             int64_t memory_limit) const {
  Prepared prepared{.product = normalised(product, options)};
  Decision& decision = prepared.decision;
  decision.is_transposed = !product.out.is_row_major();
  decision.task = task_of(prepared.product, rates_, options);
  decision.task.scratch_limit = lesser(decision.task.scratch_limit, memory_limit);
  if (!is_float(decision.task.out)) {
    decision.plan.a_range = range_of(decision.task.a);
    decision.plan.b_range = range_of(decision.task.b);
  }
  plan(decision);
  return prepared;
}

ProductEngine::Prepared ProductEngine::prepare(const Product& product, bool may_guess) {
  Prepared prepared = start(product, options_, memory_limit_);
  Decision& decision = prepared.decision;
  if (options_.method == Method::native) {
    decision.grounds = Grounds::requested;
  } else if (!is_float(decision.task.out)) {
    scan_integers(prepared, may_guess);
    if (decision.grounds != Grounds::guess)
      decision.strassen_steps = plan_strassen(decision.task, decision.plan).steps;
  } else if (is_worth_guarding(decision.task, decision.plan)) {
    guard_floats(prepared);
  }
  return prepared;
}

void ProductEngine::scan_integers(Prepared& prepared, bool may_guess) {
  Decision& decision = prepared.decision;
  const ProductTask& task = decision.task;
  const Product& product = prepared.product;
  const double scan = scan_seconds(task);
  const auto could_pay = [&](const Range& a, const Range& b) {
    return scan + plan_integers(task, a, b).seconds < decision.plan.seconds;
  };
  const auto plan_for = [&](Grounds grounds, const Range& a, const Range& b) {
    decision.grounds = grounds;
    decision.plan.a_range = a;
    decision.plan.b_range = b;
    plan(decision);
  };
  if (scan >= decision.plan.seconds || !could_pay({0, 1}, {0, 1})) return;
  const bool repays_a_sample = scan > 3 * (2 * rates_.step + rates_.wait);
  if (repays_a_sample && (task.wraps || may_guess)) {
    const auto [a, b] = backend_.scan_integers(corner(product.a), corner(product.b));
    // Data that is meant to wrap mostly fills its type, which a corner already shows.
    if (task.wraps && !could_pay(a, b)) return;
    if (may_guess) {
      // The split or cast reads every value anyway, so verifying a guess there saves the scan.
      plan_for(Grounds::guess, guess_range(a, task.a), guess_range(b, task.b));
      if (decision.plan.scheme != Scheme::direct &&
          decision.plan.seconds < plan_integers(task, a, b).seconds + scan / 3)
        return;
    }
  }
  const auto [a, b] = scan_stacks(product);
  plan_for(Grounds::values, a, b);
}

std::array<Range, 2> ProductEngine::scan_stacks(const Product& product) {
  const auto flat = [&](ConstMatrix lines, int64_t stride, Buffer& memory) {
    // Shorter lines are quicker to copy and scan than to scan where they lie.
    constexpr int64_t least_line = 32;
    if (product.batch.count == 1 || stride == 0) return lines;
    ConstView stack = stack_of(lines, product.batch.count, stride, backend_.location());
    if (!lines.is_row_major()) lines = lines.transposed();
    const bool is_tall = stride == lines.rows * lines.row_stride;
    lines.rows *= product.batch.count;
    if (is_tall && lines.in_memory_order().cols >= least_line) return lines;
    if (!is_dense(stack)) {
      memory = backend_.allocate(byte_count(stack));
      const View dense{memory.get(), stack.dtype, stack.shape, dense_strides_like(stack),
                       stack.location};
      backend_.copy(stack, dense);
      stack = dense;
    }
    return ConstMatrix::dense(stack.data, stack.dtype, 1, element_count(stack.shape));
  };
  std::array<Buffer, 2> memory;
  return backend_.scan_integers(flat(product.a, product.batch.a_stride, memory[0]),
                                flat(product.b, product.batch.b_stride, memory[1]));
}

void ProductEngine::guard_floats(Prepared& prepared) {
  Product product = prepared.product;
  ProductTask task = prepared.decision.task;
  std::array<Buffer, 3> memory;
  std::array<FloatSummary, 2> summaries;
  const auto take = [&](int64_t bytes) {
    task.scratch_limit -= bytes;
    if (task.scratch_limit < 0) throw MemoryError("over the scratch limit");
    return backend_.allocate(bytes);
  };
  const auto cast = [&](ConstMatrix& operand, bool& suits_blas, Buffer& storage) {
    if (operand.dtype == task.out) return;
    storage = take(operand.rows * operand.cols * size_of(task.out));
    const Matrix dense = dense_like(operand, storage.get(), task.out);
    copy(backend_, operand, dense);
    operand = dense;
    suits_blas = BlasLayout::of(dense).has_value();
  };
  try {
    memory[0] = take((task.size.m + task.size.n) * sizeof(double));
    cast(product.a, task.a_suits_blas, memory[1]);
    cast(product.b, task.b_suits_blas, memory[2]);
    summaries = backend_.scan_floats(product.a, product.b, static_cast<double*>(memory[0].get()));
  } catch (const MemoryError&) {
    return;  // the native routine, already planned, needs less
  }
  task.a = task.b = task.out;

  prepared.product = product;
  prepared.memory = std::move(memory);
  Decision& decision = prepared.decision;
  decision.task = task;
  decision.grounds = Grounds::values;
  decision.verdict = judge(summaries[0], summaries[1], task.size.k, task.out == DType::float32);
  plan(decision);
}

void ProductEngine::plan(Decision& decision) const {
  const ProductTask& task = decision.task;
  if (!is_float(task.out)) {
    const auto scheme = task.needs_library ? std::optional(Scheme::direct) : std::nullopt;
    decision.plan = plan_integers(task, decision.plan.a_range, decision.plan.b_range, scheme);
    return;
  }
  decision.plan = plan_native(task);
  if (decision.verdict.moduli == 0) return;
  const ProductPlan residues = plan_float_residues(task, decision.verdict.moduli);
  if (residues.seconds < decision.plan.seconds) decision.plan = residues;
}

bool ProductEngine::run(Prepared& prepared) {
  return run_strassen(prepared) || run_tiles(prepared);
}

bool ProductEngine::run_strassen(Prepared& prepared) {
  Decision& decision = prepared.decision;
  const auto [m, k, n] = decision.task.size;
  if (decision.strassen_steps <= 0 || lesser(m, lesser(k, n)) < 2) return false;
  const int64_t bytes = strassen_bytes(decision.task.size, decision.task.out);
  Buffer scratch;
  try {
    scratch = backend_.allocate(bytes);
  } catch (const MemoryError&) {
    decision.strassen_steps = 0;
    return false;
  }
  std::optional<ProductPlan> plan_of_a_half;
  const auto multiply_part = [&](const ConstMatrix& a, const ConstMatrix& b, const Matrix& out) {
    Prepared part = start({a, b, out}, {.overflow = Overflow::wrap},
                          greater<int64_t>(0, decision.task.scratch_limit - bytes));
    part.decision.strassen_steps = decision.strassen_steps - 1;
    run(part);
    if (!plan_of_a_half) plan_of_a_half = part.decision.plan;
  };
  Product product = prepared.product;
  product.a.dtype = product.b.dtype = product.out.dtype;
  multiply_by_strassen(backend_, product.a, product.b, product.out, scratch.get(), multiply_part);
  decision.plan = plan_of_a_half.value();
  return true;
}

bool ProductEngine::run_tiles(Prepared& prepared) {
  const Product& product = prepared.product;
  Decision& decision = prepared.decision;
  const ProductPlan& chosen = decision.plan;

  // All scratch memory is taken before any work, so a shortage can be met with smaller tiles.
  std::optional<TileRunner> runner;
  while (!runner) {
    if (!chosen.is_possible()) {
      throw MemoryError(fmt::format("matmul: the {} scheme cannot run in the memory left on {}",
                                    name_of(chosen.scheme), name_of(backend_.location())));
    }
    try {
      runner.emplace(backend_, chosen, decision.task);
    } catch (const MemoryError&) {
      decision.task.scratch_limit = chosen.scratch.total() / 2;
      plan(decision);
    }
  }

  Epilogue whole{.out = product.out, .checked = chosen.checked, .numbering = product.numbering};
  if (product.carry.is_used()) whole.carry = product.carry;
  if (chosen.checked) whole.limits = Limits::of(product.out.dtype);
  if (is_float(product.out.dtype) && chosen.scheme == Scheme::residues) {
    const auto* norms = static_cast<const double*>(prepared.memory[0].get());
    const double limit = norm_limits(product.a.cols)[chosen.outputs];
    whole.row_scales = {norms, limit};
    whole.col_scales = {norms + product.a.rows, limit};
  }

  const auto [m, k, n] = decision.task.size;
  Extents tile = chosen.tile;
  const bool skips_lower = product.is_triangle && chosen.scheme == Scheme::native;
  if (skips_lower) tile.m = tile.n = lesser(tile.m, tile.n);
  const int64_t count = product.batch.count;
  const double tile_seconds = chosen.seconds / tile_counts({m, k, n}, tile).multiply_adds() /
                              static_cast<double>(ceil_div(count, chosen.stacked));
  for (int64_t first = 0; first < count; first += chosen.stacked) {
    const DirectJob matrix = product.batch.job({product.a, product.b, 0, whole}, first);
    Batch batch = product.batch;
    batch.count = lesser(chosen.stacked, count - first);
    for (int64_t col = 0; col < n; col += tile.n) {
      for (int64_t row = 0; row < (skips_lower ? col + 1 : m); row += tile.m) {
        Epilogue epilogue = matrix.epilogue.block(row, col, tile.m, tile.n);
        if (chosen.scratch.carry > 0) epilogue.carry = {runner->carry(), epilogue.out.cols};
        for (int64_t inner = 0; inner < k; inner += tile.k) {
          poll(tile_seconds);
          epilogue.carry.is_first = whole.carry.is_first && inner == 0;
          epilogue.carry.is_last = whole.carry.is_last && inner + tile.k >= k;
          const ConstMatrix a = matrix.a.block(row, inner, tile.m, tile.k);
          const ConstMatrix b = matrix.b.block(col, inner, tile.n, tile.k);
          if (decision.grounds == Grounds::guess && !runner->prepare_verified(a, b)) return false;
          note_kernel(options_, runner->run(a, b, epilogue, batch).name);
        }
      }
    }
  }
  return true;
}

/// Before work of so many seconds.
void ProductEngine::poll(double seconds) {
  if (unpolled_seconds_ > max_tile_seconds / 4 && options_.poll) {
    backend_.wait();
    options_.poll();
    unpolled_seconds_ = 0;
  }
  unpolled_seconds_ += seconds;
}

}  // namespace breakeven
