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
constexpr int few_lanes = 8;
/// Neighbouring sums that advance together, their state in the first-level cache.
constexpr int64_t band = 1024;
constexpr int64_t grain_bytes = 64 * kibibyte;
/// Terms are cut into splits until there is about this much work to share among threads.
constexpr int64_t wanted_tasks = 256;

template <int Lanes, class Element>
Partial<SumNumber<Element>> sum_in_lanes(const Element* run, int64_t length, auto step) {
  std::array<SumNumber<Element>, Lanes> main{};
  std::array<SumNumber<Element>, Lanes> extra{};
  const int64_t whole = length / Lanes * Lanes;
  for (int64_t at = 0; at < whole; at += Lanes) {
    for (int i = 0; step == 1 && i < Lanes; i += cache_line / sizeof(Element))
      prefetch_ahead(run + at + i);
#pragma omp simd
    for (int i = 0; i < Lanes; ++i) add_term(main[i], extra[i], run[(at + i) * step]);
  }
#pragma omp simd
  for (int64_t i = 0; i < length - whole; ++i) add_term(main[i], extra[i], run[(whole + i) * step]);
  for (int half = Lanes / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) {
      if constexpr (sizeof(Element) == 8) {
        merge_sums(main[i], extra[i], main[half + i], extra[half + i]);
      } else {
        main[i] += main[half + i];
      }
    }
  }
  return {main[0], extra[0]};
}

/// A short run would not repay merging many lanes.
template <class Element>
Partial<SumNumber<Element>> sum_run(const Element* run, int64_t length, auto step) {
  constexpr bool is_float = std::is_floating_point_v<Element>;
  if (length >= (is_float ? 8 : 16) * lanes) return sum_in_lanes<lanes>(run, length, step);
  if (is_float && length >= few_lanes) return sum_in_lanes<few_lanes>(run, length, step);
  // The compiler may add integers in any order.
  Partial<SumNumber<Element>> sum;
  for (int64_t at = 0; at < length; ++at) sum.add(run[at * step]);
  return sum;
}

/// One sum over its terms from first to last - 1.
template <class Element>
Partial<SumNumber<Element>> sum_along(const Element* terms, const Loop<1>& reduced, int64_t first,
                                      int64_t last) {
  Partial<SumNumber<Element>> sum;
  const auto add_run = [&](const Element* run, int64_t length, int64_t step) {
    if (length < few_lanes) return sum.add(sum_run(run, length, step));
    with_step<1, 2>(step, [&](auto run_step) { sum.add(sum_run(run, length, run_step)); });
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

/// Sums at equal steps, in the three arrays of SumJob::kept.
struct Run {
  Loop<3>::Offsets first;
  Loop<3>::Offsets step;
  int64_t count;
};

/// Short rows of short sums are taken by columns.
void for_each_run(const SumJob& job, int64_t first, int64_t last, const auto& visit_run) {
  const Loop<3>& kept = job.kept;
  kept.for_each_block(first, last, [&](const auto& offsets, int64_t rows, int64_t cols) {
    Run run{offsets, {kept.step(0), kept.step(1), kept.step(2)}, cols};
    Run runs{offsets, {kept.row_step(0), kept.row_step(1), kept.row_step(2)}, rows};
    if (cols < 16 && rows > cols && job.depth() <= lanes) std::swap(run, runs);
    for (; runs.count > 0; --runs.count) {
      visit_run(run);
      for (int i = 0; i < 3; ++i) run.first[i] += runs.step[i];
    }
  });
}

/// Each sum of a run, over its terms from first to last - 1.
template <class Element>
void sum_across(const Element* terms, const SumJob& job, const Run& run, int64_t first,
                int64_t last, Band<Element>& sums) {
  const int64_t count = run.count;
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
      if (length - at == 3) add(at, std::integral_constant<int, 3>());
      if (length - at == 2) add(at, std::integral_constant<int, 2>());
      if (length - at == 1) add(at, std::integral_constant<int, 1>());
    };
    with_step<1, 2>(run.step[1], add_rows);
  });
}

/// The same, one sum after another.
template <class Element>
void sum_each(const Element* terms, const Loop<1>& reduced, const Run run, int64_t first,
              int64_t last, Band<Element>& sums) {
  if (reduced.shape.size() > 1) {
    for (int64_t i = 0; i < run.count; ++i)
      sums.set(i, sum_along(terms + i * run.step[1], reduced, first, last));
    return;
  }
  with_step<1, 2>(reduced.step(0), [&](auto step) {
    for (int64_t i = 0; i < run.count; ++i)
      sums.set(i, sum_run(terms + i * run.step[1] + first * step, last - first, step));
  });
}

/// Returns the number of the first sum that overflowed.
template <class Element, class Totals>
int64_t finish_sums(const SumEpilogue epilogue, const Run run, const Totals& total) {
  using Usual = std::conditional_t<std::is_floating_point_v<Element>, Element, int64_t>;
  bool is_plain = is_float(epilogue.dtype) == std::is_floating_point_v<Element> &&
                  size_of(epilogue.dtype) == sizeof(Usual) && epilogue.is_first && epilogue.is_last;
  if constexpr (!std::is_floating_point_v<Element>) {
    const bool may_overflow =
        sizeof(Element) == 8 || (std::is_signed_v<Element> && epilogue.limits.low == 0);
    if (is_plain && epilogue.checked && may_overflow) {
      vectorized([=, &total, &is_plain] {
        uint64_t misfits = 0;
        for (int64_t i = 0; i < run.count; ++i) {
          const auto [main, extra] = total(i);
          // The whole sum over 2^32. Long terms have their high halves in `extra`.
          const uint64_t top = sizeof(Element) == 8 ? extra + ((main - (extra << 32)) >> 32)
                                                    : static_cast<int64_t>(main) >> 32;
          misfits |= (top - (epilogue.limits.low >> 32)) >> 32;
        }
        is_plain = misfits == 0;
      });
    }
  }
  int64_t first_overflow = no_overflow;
  if (!is_plain) {
    for (int64_t i = 0; i < run.count; ++i)
      epilogue.finish(run.first[0] + i * run.step[0], run.first[2] + i * run.step[2], total(i),
                      first_overflow);
    return first_overflow;
  }
  const auto store = [=, &total](auto step) {
    Usual* __restrict out = static_cast<Usual*>(epilogue.out) + run.first[2];
    BE_INDEPENDENT
    for (int64_t i = 0; i < run.count; ++i) out[i * step] = static_cast<Usual>(total(i).value());
  };
  with_step<1, 2>(run.step[2], store);
  return no_overflow;
}

template <class Element>
int64_t sum_elements(const SumJob& job, bool is_along) {
  using Sum = Partial<SumNumber<Element>>;
  const int64_t sums = job.sums();
  const int64_t depth = job.depth();
  const int64_t grain = grain_bytes / sizeof(Element);
  const int64_t width = is_along
                            ? std::clamp<int64_t>(grain / (depth + 1), 1, band)
                            : lesser(sums, round_up(ceil_div(sums, ceil_div(sums, band)), lanes));
  const int64_t groups = ceil_div(sums, width);
  const int64_t least_depth = greater<int64_t>(sizeof(Element) < 4 ? 256 : 64, grain / width);
  const int64_t splits =
      std::clamp<int64_t>(depth / least_depth, 1, ceil_div(wanted_tasks, groups));
  const int64_t split_depth = round_up(ceil_div(depth, splits), lanes);

  Buffer memory;
  if (splits > 1) memory = allocate_host_scratch(splits * sums * sizeof(Sum));
  auto* partials = static_cast<Sum*>(memory.get());
  FirstOverflow overflow;
  const auto finish = [&](const Run& run, const auto& total) {
    overflow.report(finish_sums<Element>(job.epilogue, run, total));
  };

  const auto run_task = [&](int64_t task) {
    const int64_t split = task / groups;
    const int64_t first = lesser(depth, split * split_depth);
    const int64_t last = lesser(depth, first + split_depth);
    const int64_t start = task % groups * width;
    for_each_run(job, start, lesser(sums, start + width), [&](const Run& run) {
      const Element* terms = static_cast<const Element*>(job.terms) + run.first[1];
      Band<Element> totals;
      if (!is_along) sum_across(terms, job, run, first, last, totals);
      if (is_along) sum_each(terms, job.reduced, run, first, last, totals);
      if (splits == 1) return finish(run, [&](int64_t i) { return totals[i]; });
      for (int64_t i = 0; i < run.count; ++i)
        partials[split * sums + run.first[0] + i * run.step[0]] = totals[i];
    });
  };
  const int64_t task_terms = width * greater<int64_t>(1, depth / splits);
  parallel_ranges(groups * splits, greater<int64_t>(1, grain / task_terms),
                  [&](int64_t first, int64_t last) {
                    for (int64_t task = first; task < last; ++task) run_task(task);
                  });
  if (splits == 1) return overflow.lowest();

  parallel_ranges(sums, ceil_div(8 * band, splits), [&](int64_t first, int64_t last) {
    for (int64_t split = 1; split < splits; ++split) {
      for (int64_t i = first; i < last; ++i) partials[i].add(partials[split * sums + i]);
    }
    for_each_run(job, first, last, [&](const Run& run) {
      finish(run, [&](int64_t i) { return partials[run.first[0] + i * run.step[0]]; });
    });
  });
  return overflow.lowest();
}

template <bool IsAlong>
int64_t sum_any(const SumJob& job) {
  return visit(job.dtype, [&](auto tag) { return sum_elements<BE_TYPE(tag)>(job, IsAlong); });
}

constexpr auto kernels = std::to_array<ArrayKernel<int64_t, SumJob>>({
    {"along the terms",
     [](const SumJob& job) {
       return job.is_along_terms() && (job.depth() >= lanes || job.sums() == 1);
     },
     sum_any<true>},
    {"across the sums", always, sum_any<false>},
});

}  // namespace

Done sum(const SumJob& job) {
  const auto& kernel = first_that_applies(kernels, job);
  return {kernel.run(job), kernel.name};
}

}  // namespace breakeven::cpu
