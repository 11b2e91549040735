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
  const auto add_run = [&](const Element* run, int64_t length, int64_t step) {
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
    if (whole > 0 && step == -1)
      vectorized([&] { add_whole(std::integral_constant<int64_t, -1>()); });
    if (whole > 0 && magnitude(step) != 1) vectorized([&] { add_whole(step); });
    Partial<Number> rest;
    for (int64_t at = whole; at < length; ++at) rest.add(run[at * step]);
    sum.add(rest);
  };
  const int64_t step = reduced.step(0);
  const int64_t row_step = reduced.row_step(0);
  reduced.for_each_block(first, last, [&](const auto& offsets, int64_t rows, int64_t cols) {
    const Element* block = terms + offsets[0];
    int64_t row = 0;
    // Short rows are taken by columns, as many at a time as stay in the cache.
    for (constexpr int64_t height = 8 * lanes; cols < 2 * lanes && row + height <= rows;
         row += height) {
      for (int64_t col = 0; col < cols; ++col)
        add_run(block + row * row_step + col * step, height, row_step);
    }
    for (; row < rows; ++row) add_run(block + row * row_step, cols, step);
  });
  return sum;
}

/// Neighbouring sums, their halves apart for the sake of vectors. Narrow terms need only one.
template <class Element>
struct Band {
  static constexpr bool has_extra = sizeof(Element) == 8;

  alignas(64) std::array<SumNumber<Element>, band> main;
  alignas(64) std::array<SumNumber<Element>, band> extra;

  Partial<SumNumber<Element>> operator[](int64_t i) const {
    return {main[i], has_extra ? extra[i] : 0};
  }
  void set(int64_t i, const Partial<SumNumber<Element>>& sum) {
    main[i] = sum.main;
    if (has_extra) extra[i] = sum.extra;
  }
};

/// Up to a band of neighbouring sums, each over its terms from first to last - 1.
template <class Element>
void sum_across(const Element* terms, const SumJob& job, int64_t count, int64_t first, int64_t last,
                Band<Element>& sums) {
  std::fill_n(sums.main.begin(), count, 0);
  if (sums.has_extra) std::fill_n(sums.extra.begin(), count, 0);
  job.reduced.for_each_run(first, last, [&](const auto& offsets, int64_t length) {
    const auto add_rows = [&](auto step) {
      const int64_t row_step = job.reduced.step(0);
      const int64_t width = count;
      // Several rows at once keep the sums in registers.
      const auto add = [&](int64_t at, auto rows) {
        const Element* row = terms + offsets[0] + at * row_step;
#pragma omp simd
        for (int64_t i = 0; i < width; ++i) {
          auto [sum, rest] = sums[i];
          for (int j = 0; j < decltype(rows)::value; ++j)
            add_term(sum, rest, row[j * row_step + i * step]);
          sums.set(i, {sum, rest});
        }
      };
      int64_t at = 0;
      for (; at + 4 <= length; at += 4) add(at, std::integral_constant<int, 4>());
      for (; at < length; ++at) add(at, std::integral_constant<int, 1>());
    };
    vectorized([&] {
      job.kept.step(1) == 1 ? add_rows(std::integral_constant<int64_t, 1>())
                            : add_rows(job.kept.step(1));
    });
  });
}

/// Returns the number of the first sum that overflowed.
template <class Element, class Sums>
int64_t finish_sums(const SumSink sink, int64_t number, int64_t offset, int64_t step, int64_t count,
                    const Sums& totals) {
  using Usual = std::conditional_t<std::is_floating_point_v<Element>, Element, int64_t>;
  const bool is_usual = is_float(sink.dtype) == std::is_floating_point_v<Element> &&
                        size_of(sink.dtype) == sizeof(Usual);
  const bool may_overflow =
      sink.checked && (sizeof(Element) == 8 || (std::is_signed_v<Element> && sink.limits.low == 0));
  int64_t first_overflow = no_overflow;
  if (!is_usual || may_overflow || !sink.is_first || !sink.is_last || step != 1) {
    for (int64_t i = 0; i < count; ++i)
      sink.finish(number + i, offset + i * step, totals[i], first_overflow);
    return first_overflow;
  }
  // With a sink whose choices are constants, the loop has no branches.
  vectorized([=, &totals] {
    const SumSink plain{.out = sink.out, .dtype = dtype_of<Usual>()};
    int64_t unused = no_overflow;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) plain.finish(0, offset + i, totals[i], unused);
  });
  return no_overflow;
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
  const auto finish = [&](int64_t number, int64_t offset, int64_t count, const auto& totals) {
    overflow.report(
        finish_sums<Element>(job.sink, number, offset, job.kept.step(2), count, totals));
  };

  const auto run_task = [&](int64_t task) {
    const int64_t slice = task / groups;
    const int64_t first = lesser(depth, slice * slice_depth);
    const int64_t last = lesser(depth, first + slice_depth);
    const int64_t start = task % groups * width;
    job.kept.for_each_run(
        start, lesser(sums, start + width), [&](const auto& offsets, int64_t count) {
          const Element* terms = static_cast<const Element*>(job.terms) + offsets[1];
          Band<Element> across;
          if (!is_along) sum_across(terms, job, count, first, last, across);
          if (!is_along && slices == 1) return finish(offsets[0], offsets[2], count, across);
          alignas(Sum) std::array<std::byte, band * sizeof(Sum)> room;
          Sum* totals = slices > 1 ? partials + slice * sums + offsets[0]
                                   : reinterpret_cast<Sum*>(room.data());
          for (int64_t i = 0; i < count; ++i) {
            totals[i] = is_along ? sum_along(terms + i * job.kept.step(1), job.reduced, first, last)
                                 : across[i];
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
