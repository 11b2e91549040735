// The order of a sum's terms depends on its shape alone, so bits repeat on any number of threads.
#include "core/host_copy.hpp"
#include "core/host_memory.hpp"
#include "core/threads.hpp"
#include "cpu/deliver.hpp"
#include "cpu/isa.hpp"
#include "cpu/kernels.hpp"

namespace breakeven::cpu {
namespace {

constexpr int lanes = 32;
/// Neighbouring sums that advance together, their state in the first-level cache.
constexpr int64_t band = 1024;
constexpr int64_t grain_bytes = 128 * kibibyte;
/// Terms are cut into slices until there is about this much work to share among threads.
constexpr int64_t wanted_tasks = 256;

/// One sum over its terms from first to last - 1.
template <class Element>
Partial<SumNumber<Element>> sum_along(const Element* terms, const Loop<1>& reduced, int64_t first,
                                      int64_t last) {
  using Number = SumNumber<Element>;
  Partial<Number> sum;
  const int64_t step = reduced.step(0);
  reduced.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
    const Element* run = terms + offsets[0];
    const int64_t whole = length / lanes * lanes;
    const auto add_whole = [&](auto run_step) {
      std::array<Number, lanes> main{};
      std::array<Number, lanes> extra{};
      for (int64_t at = 0; at < whole; at += lanes) {
        for (int i = 0; run_step == 1 && i < lanes; i += cache_line / sizeof(Element))
          prefetch_ahead(run + at + i);
#pragma omp simd
        for (int i = 0; i < lanes; ++i) add_term(main[i], extra[i], run[(at + i) * run_step]);
      }
      for (int half = lanes / 2; half > 0; half /= 2) {
        for (int i = 0; i < half; ++i)
          merge_sums(main[i], extra[i], main[half + i], extra[half + i]);
      }
      sum.add(Partial<Number>{main[0], extra[0]});
    };
    if (whole > 0 && step == 1)
      vectorized([&] { add_whole(std::integral_constant<int64_t, 1>()); });
    if (whole > 0 && step != 1) add_whole(step);
    for (int64_t at = whole; at < length; ++at) sum.add(run[at * step]);
  });
  return sum;
}

/// Up to a band of neighbouring sums, each over its terms from first to last - 1.
template <class Element>
void sum_across(const Element* terms, const SumJob& job, int64_t count, int64_t first, int64_t last,
                Partial<SumNumber<Element>>* sums) {
  alignas(64) std::array<SumNumber<Element>, band> main;
  alignas(64) std::array<SumNumber<Element>, band> extra;
  std::fill_n(main.begin(), count, 0);
  std::fill_n(extra.begin(), count, 0);
  job.reduced.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
    const auto add_rows = [&](auto step) {
      const int64_t row_step = job.reduced.step(0);
      const int64_t width = count;
      for (int64_t at = 0; at < length; ++at) {
        const Element* row = terms + offsets[0] + at * row_step;
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) add_term(main[i], extra[i], row[i * step]);
      }
    };
    if (job.kept.step(1) != 1) return add_rows(job.kept.step(1));
    vectorized([&] { add_rows(std::integral_constant<int64_t, 1>()); });
  });
  for (int64_t i = 0; i < count; ++i) sums[i] = {main[i], extra[i]};
}

template <class Element>
int64_t sum_elements(const SumJob& job) {
  using Sum = Partial<SumNumber<Element>>;
  const int64_t sums = job.sums();
  const int64_t depth = job.depth();
  const bool is_along = job.is_along_terms() && (depth >= lanes || sums == 1);
  const int64_t grain = grain_bytes / sizeof(Element);
  const int64_t width =
      is_along ? std::clamp<int64_t>(grain / (depth + 1), 1, band) : lesser(band, sums);
  const int64_t groups = ceil_div(sums, width);
  const int64_t least_depth = greater<int64_t>(256, grain / width);
  const int64_t slices =
      std::clamp<int64_t>(depth / least_depth, 1, ceil_div(wanted_tasks, groups));
  const int64_t slice_depth = round_up(ceil_div(depth, slices), lanes);

  Buffer memory;
  if (slices > 1) memory = allocate_host_scratch(slices * sums * sizeof(Sum));
  auto* partials = static_cast<Sum*>(memory.get());
  FirstOverflow overflow;
  const auto finish = [&](int64_t number, int64_t offset, int64_t count, const Sum* totals) {
    const SumSink sink = job.sink;  // a copy that the stores cannot alias
    const int64_t step = job.kept.step(2);
    int64_t first_overflow = no_overflow;
    for (int64_t i = 0; i < count; ++i)
      sink.finish(number + i, offset + i * step, totals[i], first_overflow);
    overflow.report(first_overflow);
  };

  const auto run_task = [&](int64_t task) {
    const int64_t slice = task / groups;
    const int64_t first = lesser(depth, slice * slice_depth);
    const int64_t last = lesser(depth, first + slice_depth);
    const int64_t start = task % groups * width;
    job.kept.for_each_run(
        start, lesser(sums, start + width), [&](const auto& offsets, int64_t count) {
          alignas(Sum) std::array<std::byte, band * sizeof(Sum)> room;
          Sum* totals = slices > 1 ? partials + slice * sums + offsets[0]
                                   : reinterpret_cast<Sum*>(room.data());
          const Element* terms = static_cast<const Element*>(job.terms) + offsets[1];
          if (!is_along) sum_across(terms, job, count, first, last, totals);
          for (int64_t i = 0; is_along && i < count; ++i) {
            totals[i] = sum_along(terms + i * job.kept.step(1), job.reduced, first, last);
          }
          if (slices == 1) finish(offsets[0], offsets[2], count, totals);
        });
  };
  const int64_t task_terms = width * greater<int64_t>(1, depth / slices);
  parallel_ranges(groups * slices, greater<int64_t>(1, grain / task_terms),
                  [&](int64_t first, int64_t last) {
                    for (int64_t task = first; task < last; ++task) run_task(task);
                  });
  if (slices == 1) return overflow.lowest();

  parallel_ranges(sums, ceil_div(8 * band, slices), [&](int64_t first, int64_t last) {
    for (int64_t slice = 1; slice < slices; ++slice) {
      for (int64_t i = first; i < last; ++i) partials[i].add(partials[slice * sums + i]);
    }
    job.kept.for_each_run(first, last, [&](const auto& offsets, int64_t count) {
      finish(offsets[0], offsets[2], count, partials + offsets[0]);
    });
  });
  return overflow.lowest();
}

}  // namespace

int64_t sum(const SumJob& job) {
  return visit(job.dtype, [&](auto tag) { return sum_elements<BE_TYPE(tag)>(job); });
}

}  // namespace breakeven::cpu
