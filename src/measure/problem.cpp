#include "measure/problem.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <numeric>

#include "core/shape.hpp"
#include "core/units.hpp"
#include "cpu/textbook.hpp"
#include "measure/reference.hpp"
#include "measure/textbook.hpp"
#include "numeric/range.hpp"
#include "ops/arrays.hpp"
#include "ops/hardware.hpp"
#include "ops/matmul.hpp"

namespace breakeven::measure {
namespace {

std::string format_shape(const Dims& shape) {
  return shape.size() == 1 ? format_count(shape[0]) : fmt::format("{}", fmt::join(shape, " x "));
}

double work_of(const Dims& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>());
}

/// The call on other arrays: one for each input, then the result, which for increment is the input.
Call placed(Call call, Arrays arrays) {
  std::copy_n(arrays.begin(), call.arrays.size(), call.arrays.begin());
  return call;
}

/// Seconds at these rates, with the data in place.
double predict(const Call& call, const Rates& rates) {
  if (is_product(call.op))
    return predict_matmul(call.arrays[0], call.arrays[1], rates, call.options);
  int64_t bytes = byte_count(unallocated(call.result()));
  for (const ConstView& array : call.arrays) bytes += byte_count(array);
  return rates.pass(static_cast<double>(bytes));
}

Variant call_variant(const std::string& name, Variant::Kind kind, Call call, Location device,
                     Method method) {
  call.options.device = device;
  if (method == Method::native) call.options.method = method;
  // The views are set in place, since copying a call costs as much as a small job.
  return {.name = name,
          .kind = kind,
          .run =
              [call](Arrays arrays) mutable {
                std::copy_n(arrays.begin(), call.arrays.size(), call.arrays.begin());
                call.run(arrays.back());
              },
          .predict = [call](const Rates& rates) { return predict(call, rates); }};
}

Rate plain_unit(DType dtype) {
  if (is_float(dtype)) return dtype == DType::float32 ? &Rates::float32 : &Rates::float64;
  return size_of(dtype) == 8 ? &Rates::direct64 : &Rates::direct32;
}

/// A product is rated against the unit that its scheme runs on.
void note_scheme(const Call& call, const Rates& rates, Variant& variant) {
  const Explanation scheme = explain_scheme(call.arrays[0], call.arrays[1], rates, call.options);
  if (scheme.scheme == "float64") variant.unit = &Rates::float64;
  if (scheme.int8_products == 0) return;
  variant.unit = &Rates::int8;
  variant.repeats = scheme.int8_products;
}

std::vector<Variant> variants_of(Lab& lab, const Problem& problem, bool is_rated) {
  using Kind = Variant::Kind;
  const Call& call = problem.call;
  const Location gpu = lab.gpu().value_or(Location::on_gpu());
  const bool has_textbook = problem.has_baselines && problem.is_plain();
  const bool has_blas = problem.has_baselines && is_product(call.op) && is_float(problem.dtype());
  std::vector<Variant> variants;
  const auto add = [&](Variant variant) -> Variant& {
    if (is_product(call.op)) variant.unit = plain_unit(problem.dtype());
    return variants.emplace_back(std::move(variant));
  };
  const auto add_ours = [&](Kind kind, Location device) {
    Variant& ours = add(call_variant("breakeven", kind, call, device, Method::automatic));
    ours.is_contender = true;
    if (!is_rated || !is_product(call.op)) return;
    if (!device.is_gpu()) return note_scheme(call, hardware().rates(Location::host()), ours);
    note_scheme(call,
                lab.gpu() ? hardware().gpu_profile(gpu.gpu).rates
                          : lab.predicted_gpu().value().measured.rates,
                ours);
  };
  if (problem.has_unoptimised_loop) {
    add({"unoptimised loop", Kind::one_core,
         [](Arrays arrays) { cpu::add_unoptimised(textbook_job(Op::add, arrays)); }});
  }
  if (has_textbook) add(textbook_loop(problem));
  if (has_blas)
    add(call_variant("OpenBLAS", Kind::all_cores, call, Location::host(), Method::native));
  if (problem.guest) {
    const auto repeat = [call, guest = *problem.guest](Arrays arrays, int calls) {
      guest.run(placed(call, arrays), arrays.back(), calls);
    };
    // Its BLAS's idle threads give up their turn on a busy core, unless the next call is there.
    const bool has_bursts = has_blas && lab.is_busy() && work_of(problem.shape()) < 1e8;
    const int calls = has_bursts ? 32 : 1;
    add({.name = problem.guest->name,
         .kind = has_blas ? Kind::all_cores : Kind::one_core,
         .run = [repeat, calls](Arrays arrays) { repeat(arrays, calls); },
         .calls = calls,
         .is_guest = true});
  }
  add_ours(Kind::all_cores, Location::host());
  if (!lab.has_gpu_side() || problem.is_cpu_only) return variants;
  if (has_textbook && lab.gpu()) add(TextbookKernel(lab, problem, problem.launch).variant());
  if (has_blas) add(call_variant("cuBLAS", Kind::gpu_call, call, gpu, Method::native));
  add_ours(Kind::gpu_trip, gpu);
  return variants;
}

Workload make_workload(Lab& lab, const Problem& problem, bool is_rated) {
  const Call& call = problem.call;
  const ResultSpec result = call.result();
  Workload workload{
      .blank = {.op = name_of(call.op), .dtype = problem.dtype(), .shape = problem.shape()},
      .uses_blas = is_product(call.op),
      .owned = problem.owned};
  for (const ConstView& input : call.arrays) {
    workload.operands.push_back(
        {{const_cast<void*>(input.data), input.dtype, input.shape, input.strides}});
  }
  if (traits_of(call.op).takes_number && result.dtype == call.arrays[0].dtype) {
    workload.operands[0].is_written = true;
  } else {
    workload.operands.push_back({unallocated(result), false, true});
  }
  workload.blank.bytes = static_cast<double>(workload.bytes_read() + workload.bytes_written());
  if (is_product(call.op)) {
    workload.blank.operations = 2 * static_cast<double>(element_count(result.shape)) *
                                static_cast<double>(call.arrays[0].shape.back());
  }
  workload.variants = variants_of(lab, problem, is_rated);
  // A part that is only a probe is never checked, and so needs no reference.
  workload.check = [call,
                    reference = std::make_shared<std::unique_ptr<Reference>>()](Arrays arrays) {
    if (!*reference) *reference = reference_for(call);
    return (*reference)->check(arrays.back());
  };
  return workload;
}

}  // namespace

Problem Problem::random(Op op, const Dims& shape, DType dtype, std::optional<Fill> fill) {
  Problem problem{.call = {.op = op, .by = true}};
  if (!fill && !is_float(dtype)) {
    const auto most = static_cast<double>(range_of(dtype).high);
    const double largest =
        is_product(op) ? std::sqrt(most / static_cast<double>(shape[1])) : most / 2;
    // Where even zeros and ones could overflow, the entries wrap.
    if (largest < 1) problem.call.options.overflow = Overflow::wrap;
    fill = Fill{static_cast<uint64_t>(std::clamp(largest + 1, 2.0, 100.0))};
  }
  for (int i = 0; i < array_count(op); ++i) {
    const Dims extents = is_product(op) ? Dims{shape[i], shape[i + 1]} : shape;
    problem.call.arrays.push_back(problem.owned.emplace_back(
        random_array(extents, dtype, i + 1, fill.value_or(Fill::small))));
  }
  return problem;
}

Problem Problem::of(const Call& call) {
  call.result();  // refuses bad operands
  if (is_product(call.op) &&
      (call.arrays[0].shape.size() != 2 || call.arrays[1].shape.size() != 2)) {
    throw ValueError("matmul: only two matrices can be measured, not vectors or stacks");
  }
  Problem problem{.call = call};
  problem.call.options = {.dtype = call.options.dtype,
                          .overflow = call.options.overflow,
                          .method = call.options.method};
  for (ConstView& array : problem.call.arrays) {
    if (element_count(array.shape) == 0)
      throw ValueError(fmt::format("{}: an empty array cannot be measured", name_of(call.op)));
    if (!array.location.is_gpu() && array.strides == row_major_strides(array.shape)) continue;
    copy_after(call.options.stream, array, problem.owned.emplace_back(array.shape, array.dtype));
    array = problem.owned.back();
  }
  return problem;
}

Problem Problem::leading(double share) const {
  Problem part = *this;
  const Dims whole = shape();
  const int rank = is_product(call.op) ? 2 : whole.size();
  const auto count =
      greater<int64_t>(1, static_cast<int64_t>(share * static_cast<double>(whole[0])));
  for (int i = 0; i < (is_product(call.op) ? 1 : array_count(call.op)); ++i) {
    ConstView& array = part.call.arrays[i];
    if (array.shape.size() == rank) array = slice(array, 0, 0, count);
  }
  return part;
}

Problem Problem::block(double share, bool is_tiled) const {
  Dims extents = shape();
  const double wanted = share * work_of(extents);
  if (!is_tiled) {
    extents[0] = greater<int64_t>(1, static_cast<int64_t>(share * static_cast<double>(extents[0])));
    extents[2] = std::clamp(static_cast<int64_t>(wanted) / extents[1],
                            lesser<int64_t>(32, extents[2]), extents[2]);
  }
  // A part of an integer sum may overflow where the whole does not.
  for (int64_t most = std::ranges::max(extents);
       is_tiled && most > 64 && work_of(extents) > wanted;) {
    most = (most - most / 8 - 1) / 64 * 64;
    for (int axis = 0; axis < 3; ++axis) {
      if (axis != 1 || is_float(dtype()))
        extents[axis] = lesser(extents[axis], greater<int64_t>(most, 64));
    }
  }
  Problem part = *this;
  for (int i = 0; i < 2; ++i) part.call.arrays[i].shape = {extents[i], extents[i + 1]};
  return part;
}

Dims Problem::shape() const {
  const Dims& first = call.arrays[0].shape;
  if (is_product(call.op)) return {first[0], first[1], call.arrays[1].shape[1]};
  const Dims extents = is_reduction(call.op) ? first : call.result().shape;
  return extents.empty() ? Dims{1} : extents;
}

DType Problem::dtype() const {
  return is_reduction(call.op) ? call.arrays[0].dtype : call.result().dtype;
}

bool Problem::is_plain() const {
  const auto suits = [&](const ConstView& array) {
    return array.dtype == dtype() && (is_product(call.op) || array.shape == call.arrays[0].shape);
  };
  const bool sums_plainly =
      !is_reduction(call.op) ||
      (!call.axes.summed && call.result().dtype == sum_result(call.arrays[0]).dtype);
  return sums_plainly && std::ranges::all_of(call.arrays, suits);
}

std::string Problem::title() const {
  if (is_product(call.op))
    return fmt::format("matmul {}, {}", format_shape(shape()), name_of(dtype()));
  return fmt::format("{} of {} {} values", name_of(call.op), format_shape(shape()),
                     name_of(dtype()));
}

Dims shape_for(Op op, const Size& size) {
  const Dims& given = size.extents;
  if (!is_product(op)) {
    if (size.names.empty() && given.size() <= 2)
      return given.size() == 1 ? given : Dims{given[1], given[0]};
    throw ValueError(fmt::format("the size of {} is N or WxH", name_of(op)));
  }
  if (size.names.empty() && given.size() != 2)
    return given.size() == 3 ? given : Dims{given[0], given[0], given[0]};
  Dims shape;
  for (const char* name : {"m", "k", "n"}) {
    const auto found = std::ranges::find(size.names, name);
    if (found == size.names.end() || given.size() != 3)
      throw ValueError("the size of matmul is N, MxKxN, or m=M,k=K,n=N");
    shape.push_back(given[static_cast<int>(found - size.names.begin())]);
  }
  return shape;
}

double bytes_for(Op op, const Dims& shape, DType dtype) {
  const auto extent = [&](int axis) {
    return axis < shape.size() ? static_cast<double>(shape[axis]) : 1;
  };
  if (is_product(op))
    return size_of(dtype) * (extent(0) * extent(1) + extent(1) * extent(2) + extent(0) * extent(2));
  return size_of(dtype) * work_of(shape) * (is_reduction(op) ? 1 : array_count(op) + 1);
}

Dims fitted(const Lab& lab, Op op, const Dims& shape, DType dtype,
            std::vector<std::string>& notes) {
  const auto room = static_cast<double>(lab.room());
  Dims cut = shape;
  while (bytes_for(op, cut, dtype) > greater<double>(room, kibibyte)) {
    int64_t& longest = cut[static_cast<int>(std::ranges::max_element(cut) - cut.begin())];
    longest -= ceil_div(longest, 8);
  }
  if (cut != shape)
    notes.push_back(fmt::format("The size is cut from {} to {}, to fit the free memory.",
                                format_shape(shape), format_shape(cut)));
  return cut;
}

Workload workload_of(Lab& lab, const Problem& problem) {
  Workload workload = make_workload(lab, problem, problem.has_baselines);
  workload.part = [&lab, problem](double share, const Variant& variant) {
    const bool is_tiled =
        variant.kind != Variant::Kind::one_core && variant.kind != Variant::Kind::kernel;
    const Problem cut =
        is_product(problem.call.op) ? problem.block(share, is_tiled) : problem.leading(share);
    Workload part = make_workload(lab, cut, false);
    part.share = work_of(cut.shape()) / work_of(problem.shape());
    return part;
  };
  return workload;
}

}  // namespace breakeven::measure
