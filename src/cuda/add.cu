#include "cuda/device.cuh"
#include "cuda/strips.cuh"

namespace breakeven::cuda {
namespace {

template <class T>
struct DenseAdd {
  const T* a;
  const T* b;  ///< null where the addend stands for it
  T* out;
  Addend<T> addend;
  int64_t count;
  int skew;  ///< elements by which `out` starts past a multiple of 16 bytes
  int64_t first_number;
  bool checked;
};

/// Reads 16 bytes from anywhere, by way of the aligned 16 or 32 that hold them.
template <class Run>
__device__ Run load_run(const void* address) {
  const auto shift = static_cast<unsigned>(reinterpret_cast<uintptr_t>(address) % 16);
  using Words = Pack<uint32_t, 4>;
  const auto* aligned = reinterpret_cast<const Words*>(static_cast<const char*>(address) - shift);
  Words low = aligned[0];
  if (shift != 0) {
    const Words high = aligned[1];
    uint32_t words[8];
    BE_UNROLL
    for (int i = 0; i < 8; ++i) words[i] = i < 4 ? low.at[i % 4] : high.at[i % 4];
    BE_UNROLL
    for (int skip = 2; skip > 0; --skip) {
      BE_UNROLL
      for (int i = 0; i < 6; ++i) words[i] = (shift / 4 & skip) != 0 ? words[i + skip] : words[i];
    }
    BE_UNROLL
    for (int i = 0; i < 4; ++i) low.at[i] = __funnelshift_r(words[i], words[i + 1], shift % 4 * 8);
  }
  return same_bits<Run>(low);
}

/// Each thread moves 16 bytes of every array. `IsShifted`: an operand is not aligned as `out` is.
template <class T, bool IsConstant, bool IsShifted>
__global__ void add_dense(const DenseAdd<T> job, OverflowReport overflow) {
  constexpr int width = 16 / sizeof(T);
  using Run = Pack<T, width>;
  const int64_t first = thread_number() * width - job.skew;
  int wrong = width;
  const auto add = [&](T a, T b, int place) {
    if (IsConstant ? job.addend.overflows(a) : wraps(a, b)) wrong = place;
    return plus(a, IsConstant ? job.addend.value : b);
  };
  const int margin = IsShifted ? width : 0;
  const auto load = [&](const T* from) {
    return IsShifted ? load_run<Run>(from) : *reinterpret_cast<const Run*>(from);
  };
  if (first >= margin && first + width + margin <= job.count) {
    Run a = load(job.a + first);
    const Run b = IsConstant ? a : load(job.b + first);
    BE_UNROLL
    for (int i = width - 1; i >= 0; --i) a.at[i] = add(a.at[i], b.at[i], i);
    *reinterpret_cast<Run*>(job.out + first) = a;
  } else {
    for (int64_t at = lesser(first + width, job.count) - 1; at >= greater<int64_t>(first, 0);
         --at) {
      job.out[at] = add(job.a[at], IsConstant ? T{} : job.b[at], static_cast<int>(at - first));
    }
  }
  if (wrong < width && job.checked) report(overflow, job.first_number + first + wrong);
}

template <class T>
struct StridedAdd {
  Strips<3> strips;
  const void* a;
  const void* b;  ///< null where the addend stands for it
  void* out;
  DType a_dtype;
  DType b_dtype;
  Addend<T> addend;
  ExactAdder adder;
  int64_t first_number;
  bool checked;
  bool subtracts;
};

/// Any types and layouts. T is the result's type, or Int128 where that cannot hold the operands.
template <class T>
__global__ void __launch_bounds__(block_size)
    add_strips(const __grid_constant__ StridedAdd<T> job, OverflowReport overflow) {
  constexpr int length = strip_length<T>;
  const Strips<3>& strips = job.strips;
  strips.with_mine<length>([&](const auto& strip) {
    T a[length];
    T b[length];
    BE_UNROLL
    for (int i = 0; i < length; ++i) b[i] = job.addend.value;
    strips.load(strip, 1, job.a, job.a_dtype, a);
    if (job.b != nullptr) strips.load(strip, 2, job.b, job.b_dtype, b);
    int wrong = length;
    int64_t target = strip.starts[0] + (length - 1) * strips.step(0);
    BE_UNROLL
    for (int i = length - 1; i >= 0; --i, target -= strips.step(0)) {
      if constexpr (std::is_same_v<T, Int128>) {
        if (i < strip.count && !job.adder.add(a[i], b[i], job.out, target)) wrong = i;
      } else if (i < strip.count) {
        static_cast<T*>(job.out)[target] = plus(a[i], negated_if(job.subtracts, b[i]));
        if (job.b == nullptr ? job.addend.overflows(a[i]) : wraps(a[i], b[i])) wrong = i;
      }
    }
    if (wrong < length && job.checked)
      report(overflow, job.first_number + strip.starts[3] + wrong * strips.step(3));
  });
}

bool is_one_run(const Queue& /*queue*/, const AddJob& job, const Loop<3>& loop) {
  const auto is_packed = [&](const auto& view, int i) {
    return view.dtype == job.out.dtype && loop.step(i) == 1;
  };
  return !job.subtracts && loop.shape.size() == 1 && is_packed(job.out, 0) && is_packed(job.a, 1) &&
         (!job.b.location.is_gpu() || is_packed(job.b, 2));
}

void launch_dense(const Queue& queue, const AddJob& job, const Loop<3>& loop) {
  const int64_t count = element_count(loop.shape);
  const bool is_constant = !job.b.location.is_gpu();
  visit(job.out.dtype, [&](auto tag) {
    using T = BE_TYPE(tag);
    const auto skew_of = [](const auto& view) {
      return static_cast<int>(reinterpret_cast<uintptr_t>(view.data) % 16 / sizeof(T));
    };
    const int skew = skew_of(job.out);
    const bool is_shifted = skew_of(job.a) != skew || (!is_constant && skew_of(job.b) != skew);
    const DenseAdd<T> dense{static_cast<const T*>(job.a.data),
                            is_constant ? nullptr : static_cast<const T*>(job.b.data),
                            static_cast<T*>(job.out.data),
                            is_constant ? Addend<T>::of(job.b.data, job.b.dtype) : Addend<T>{},
                            count,
                            skew,
                            job.first_number,
                            job.checked};
    const auto kernel =
        is_shifted ? (is_constant ? add_dense<T, true, true> : add_dense<T, false, true>)
                   : (is_constant ? add_dense<T, true, false> : add_dense<T, false, false>);
    launch(queue, kernel, ceil_div((count + skew) * sizeof(T), block_size * 16), dense,
           queue.overflow);
  });
}

void launch_strips(const Queue& queue, const AddJob& job, const Loop<3>& loop) {
  const bool is_constant = !job.b.location.is_gpu();
  const auto add_as = [&](auto tag) {
    using T = BE_TYPE(tag);
    Addend<T> addend;
    if constexpr (std::is_same_v<T, Int128>) {
      if (is_constant) addend.value = load_as<T>(job.b.data, job.b.dtype, 0);
    } else if (is_constant) {
      addend = Addend<T>::of(job.b.data, job.b.dtype);
    }
    // Sectors that are partly rewritten must stay in the cache from their load to their store.
    const bool rewrites_sparsely = job.a.data == job.out.data && loop.step(0) > 1 && sizeof(T) >= 4;
    const StridedAdd<T> strided{{loop, strip_length<T> / (rewrites_sparsely ? 2 : 1)},
                                job.a.data,
                                is_constant ? nullptr : job.b.data,
                                job.out.data,
                                job.a.dtype,
                                job.b.dtype,
                                addend,
                                job.exact_adder(),
                                job.first_number,
                                job.checked,
                                job.subtracts};
    launch(queue, add_strips<T>, strided.strips.blocks(), strided, queue.overflow);
  };
  job.needs_exact_adder(is_constant) ? add_as(Tag<Int128>()) : visit(job.out.dtype, add_as);
}

constexpr auto kernels = std::to_array<ArrayKernel<void, Queue, AddJob, Loop<3>>>({
    {"dense", is_one_run, launch_dense},
    {"strided", always, launch_strips},
});

}  // namespace

const char* add(const Queue& queue, const AddJob& job) {
  const Loop<3> loop = job.loop();
  const auto& kernel = first_that_applies(kernels, queue, job, loop);
  kernel.run(queue, job, loop);
  return kernel.name;
}

}  // namespace breakeven::cuda
