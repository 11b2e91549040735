#include "engine/product.hpp"

#include <fmt/format.h>

#include "backend/blas_layout.hpp"
#include "cpu/kernels.hpp"
#include "engine/tile_runner.hpp"
#include "plan/product_cost.hpp"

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
    result = {product.b, product.a, product.out.transposed(), product.numbering.transposed(),
              carry};
  }
  const bool wraps = options.overflow == Overflow::wrap && !is_float(product.out.dtype);
  return wraps ? with_signed_operands(result) : result;
}

ProductTask task_of(const Product& product, const Rates& rates, const Options& options) {
  const Matrix& out = product.out;
  const auto suits_blas = [&](const ConstMatrix& operand) {
    return operand.dtype == out.dtype && BlasLayout::of(operand).has_value();
  };
  const auto out_layout = BlasLayout::of(out);
  const bool out_suits_blas = out_layout && out_layout->row_major;
  // cuBLAS's fast int8 kernels need every row to start on 16 bytes.
  const bool is_aligned = out.cols % 16 == 0 && out.row_stride % 4 == 0 &&
                          reinterpret_cast<uintptr_t>(out.data) % 16 == 0;
  ProductTask task{.size = {out.rows, product.a.cols, out.cols},
                   .a = product.a.dtype,
                   .b = product.b.dtype,
                   .out = out.dtype,
                   .wraps = options.overflow == Overflow::wrap,
                   .is_partial = product.carry.is_used(),
                   .a_suits_blas = suits_blas(product.a),
                   .b_suits_blas = suits_blas(product.b),
                   .out_suits_blas = out_suits_blas,
                   .out_suits_planes = size_of(out.dtype) == 4 && out_suits_blas &&
                                       out.row_stride >= out.cols && (is_aligned || !rates.is_gpu),
                   .rates = rates};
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
    backend_.multiply_direct({empty(bits.rows), empty(bits.cols), 0, {.out = bits}});
    return explain(product);
  }
  if (is_settled_early(product)) return;
  Prepared prepared = prepare(product);
  run(prepared);
  if (options_.explanation != nullptr) describe(prepared.decision, *options_.explanation);
}

bool ProductEngine::is_settled_early(const Product& product) {
  // Unless the operands are sparse, the first few terms make every entry true.
  constexpr int64_t few = 96;
  const bool are_bools = product.a.dtype == DType::boolean && product.b.dtype == DType::boolean &&
                         product.out.dtype == DType::boolean;
  if (!are_bools || rates_.is_gpu || product.a.cols < 2 * few || product.carry.is_used() ||
      overrides_.scheme)
    return false;
  const Matrix sample = product.out.block(0, 0, 2, 2);
  backend_.multiply_direct(
      {product.a.block(0, 0, 2, few), product.b.block(0, 0, 2, few), 0, {.out = sample}});
  if (cpu::scan_integers(sample).low == 0) return false;
  multiply({product.a.block(0, 0, product.a.rows, few), product.b.block(0, 0, product.b.rows, few),
            product.out});
  return cpu::scan_integers(product.out).low == 1;
}

void ProductEngine::explain(const Product& product) {
  if (options_.explanation == nullptr) return;
  if (product.a.cols > 0) return describe(prepare(product).decision, *options_.explanation);
  options_.explanation->scheme = name_of(Scheme::direct);
  options_.explanation->scheme_reason = "the inner size is 0, so every entry is zero";
}

double ProductEngine::predict(const Product& given, const Rates& rates, const Options& options) {
  const Product product = normalised(given, options);
  const ProductTask task = task_of(product, rates, options);
  if (is_float(task.out)) {
    return options.method == Method::native ? plan_native(task).seconds
                                            : predict_product(task, {}, {});
  }
  const ProductPlan direct =
      plan_integers(task, range_of(task.a), range_of(task.b), Scheme::direct);
  if (options.method == Method::native || task.size.k == 0 || direct.seconds < 20e-6) {
    return direct.seconds;
  }
  return predict_product(task, cpu::scan_integers(corner(product.a)),
                         cpu::scan_integers(corner(product.b)));
}

ProductEngine::Prepared ProductEngine::prepare(const Product& product) {
  Prepared prepared{.product = normalised(product, options_)};
  Decision& decision = prepared.decision;
  decision.is_transposed = !product.out.is_row_major();
  decision.task = task_of(prepared.product, rates_, options_);
  decision.task.scratch_limit =
      overrides_.scratch_limit.value_or(lesser(decision.task.scratch_limit, memory_limit_));
  if (options_.method == Method::native) decision.grounds = Grounds::requested;

  if (is_float(decision.task.out)) {
    plan(decision);
    const bool is_wanted = overrides_.scheme ? overrides_.scheme == Scheme::residues
                                             : is_worth_guarding(decision.task, decision.plan);
    if (is_wanted && options_.method != Method::native) guard_floats(prepared);
  } else {
    decision.plan.a_range = range_of(decision.task.a);
    decision.plan.b_range = range_of(decision.task.b);
    plan(decision);
    if (options_.method != Method::native) scan_integers(prepared);
  }
  return prepared;
}

void ProductEngine::scan_integers(Prepared& prepared) {
  Decision& decision = prepared.decision;
  const Product& product = prepared.product;
  const double scan = scan_seconds(decision.task);
  const auto could_pay = [&](const Range& a, const Range& b) {
    return scan + plan_integers(decision.task, a, b).seconds < decision.plan.seconds;
  };
  if (!overrides_.scheme) {
    if (scan >= decision.plan.seconds || !could_pay({0, 1}, {0, 1})) return;
    // Data that is meant to wrap mostly fills its type, which a corner already shows.
    if (decision.task.wraps && scan > 5 * (2 * rates_.step + rates_.wait)) {
      const auto [a, b] = backend_.scan_integers(corner(product.a), corner(product.b));
      if (!could_pay(a, b)) return;
    }
  }
  const auto [a, b] = backend_.scan_integers(product.a, product.b);
  decision.grounds = Grounds::values;
  decision.plan.a_range = a;
  decision.plan.b_range = b;
  plan(decision);
}

void ProductEngine::guard_floats(Prepared& prepared) {
  Product product = prepared.product;
  ProductTask task = prepared.decision.task;
  std::array<Buffer, 3> memory;
  std::array<FloatSummary, 2> summaries;
  const auto take = [&](int64_t bytes) {
    task.scratch_limit -= bytes;
    if (task.scratch_limit < 0 && !overrides_.scheme) throw MemoryError("over the scratch limit");
    return backend_.allocate(bytes);
  };
  const auto cast = [&](ConstMatrix& operand, Buffer& storage) {
    if (operand.dtype == task.out) return;
    storage = take(operand.rows * operand.cols * size_of(task.out));
    const Matrix dense = dense_like(operand, storage.get(), task.out);
    copy(backend_, operand, dense);
    operand = dense;
  };
  try {
    memory[0] = take((task.size.m + task.size.n) * sizeof(double));
    cast(product.a, memory[1]);
    cast(product.b, memory[2]);
    summaries = backend_.scan_floats(product.a, product.b, static_cast<double*>(memory[0].get()));
  } catch (const MemoryError&) {
    return;  // the native routine, already planned, needs less
  }
  task.a = task.b = task.out;
  task.a_suits_blas = BlasLayout::of(product.a).has_value();
  task.b_suits_blas = BlasLayout::of(product.b).has_value();

  prepared.product = product;
  prepared.memory = std::move(memory);
  Decision& decision = prepared.decision;
  decision.task = task;
  decision.task.scratch_limit = overrides_.scratch_limit.value_or(task.scratch_limit);
  decision.grounds = Grounds::values;
  decision.verdict =
      overrides_.guard ? judge(summaries[0], summaries[1], task.size.k, task.out == DType::float32)
                       : GuardVerdict{GuardVerdict::Kind::rounded, usual_moduli(task.out)};
  plan(decision);
}

void ProductEngine::plan(Decision& decision) const {
  const ProductTask& task = decision.task;
  if (!is_float(task.out)) {
    const auto scheme = options_.method == Method::native ? Scheme::direct : overrides_.scheme;
    decision.plan = plan_integers(task, decision.plan.a_range, decision.plan.b_range, scheme);
    return;
  }
  decision.plan = plan_native(task);
  if (decision.verdict.moduli == 0) return;
  const ProductPlan residues = plan_float_residues(task, decision.verdict.moduli);
  if (residues.seconds < (overrides_.scheme ? infinity : decision.plan.seconds)) {
    decision.plan = residues;
  }
}

void ProductEngine::run(Prepared& prepared) {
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
      runner.emplace(backend_, chosen, rates_.padding());
    } catch (const MemoryError&) {
      decision.task.scratch_limit = chosen.scratch.total() / 2;
      plan(decision);
    }
  }

  Sink whole{.out = product.out, .checked = chosen.checked, .numbering = product.numbering};
  if (product.carry.is_used()) whole.carry = product.carry;
  if (chosen.checked) whole.limits = Limits::of(product.out.dtype);
  if (is_float(product.out.dtype) && chosen.scheme == Scheme::residues) {
    const auto* norms = static_cast<const double*>(prepared.memory[0].get());
    const double limit = norm_limits(product.a.cols)[chosen.outputs];
    whole.row_scales = {norms, limit};
    whole.col_scales = {norms + product.a.rows, limit};
  }

  const auto [m, k, n] = decision.task.size;
  const Extents& tile = chosen.tile;
  const double tile_seconds = chosen.seconds / tile_counts({m, k, n}, tile).multiply_adds();
  double unpolled = 0;
  for (int64_t col = 0; col < n; col += tile.n) {
    for (int64_t row = 0; row < m; row += tile.m) {
      Sink sink = whole.block(row, col, tile.m, tile.n);
      if (chosen.scratch.carry > 0) sink.carry = {runner->carry(), sink.out.cols};
      for (int64_t inner = 0; inner < k; inner += tile.k) {
        if (unpolled > max_tile_seconds / 4 && options_.poll) {
          backend_.wait();
          options_.poll();
          unpolled = 0;
        }
        unpolled += tile_seconds;
        sink.carry.is_first = whole.carry.is_first && inner == 0;
        sink.carry.is_last = whole.carry.is_last && inner + tile.k >= k;
        runner->run(product.a.block(row, inner, tile.m, tile.k),
                    product.b.block(col, inner, tile.n, tile.k), sink);
      }
    }
  }
}

}  // namespace breakeven
