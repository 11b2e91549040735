#include <cstring>

#include "cuda/device.cuh"
#include "cuda/strided.cuh"

namespace breakeven::cuda {
namespace {

template <class T>
struct DenseAdd {
  const T* a;
  const T* b;  ///< null where the addend stands for it
  T* out;
  Addend<T> addend;
  int64_t count;
  int64_t first_number;
  bool checked;
};

/// Each thread moves 16 bytes of every array.
template <class T, bool IsConstant>
__global__ void add_dense(const DenseAdd<T> job, OverflowReport overflow) {
  constexpr int width = 16 / sizeof(T);
  using Run = Pack<T, width>;
  const int64_t first = thread_number() * width;
  int wrong = width;
  const auto add = [&](T a, T b, int place) {
    if (IsConstant ? job.addend.overflows(a) : wraps(a, b)) wrong = place;
    return plus(a, IsConstant ? job.addend.value : b);
  };
  if (first + width <= job.count) {
    Run a = *reinterpret_cast<const Run*>(job.a + first);
    const Run b = IsConstant ? a : *reinterpret_cast<const Run*>(job.b + first);
    BE_UNROLL
    for (int i = width - 1; i >= 0; --i) a.at[i] = add(a.at[i], b.at[i], i);
    *reinterpret_cast<Run*>(job.out + first) = a;
  } else {
    for (int64_t at = job.count - 1; at >= first; --at) {
      job.out[at] = add(job.a[at], IsConstant ? T{} : job.b[at], static_cast<int>(at - first));
    }
  }
  if (wrong < width && job.checked) report(overflow, job.first_number + first + wrong);
}

struct StridedAdd {
  DeviceLoop<3> loop;
  const void* a;
  const void* b;  ///< null where `constant` stands for it
  void* out;
  DType a_dtype;
  DType b_dtype;
  uint64_t constant;
  ExactAdder adder;
  int64_t count;
  int64_t first_number;
};

constexpr int per_thread = 4;

/// Any types and layouts. `Number` is the result's type for floats, and Int128 for all others.
template <class Number>
__global__ void add_strided(const __grid_constant__ StridedAdd job, OverflowReport overflow) {
  const int64_t first = int64_t{blockIdx.x} * block_size * per_thread + threadIdx.x;
  Number a[per_thread];
  Number b[per_thread];
  int64_t targets[per_thread];
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    if (first + i * block_size >= job.count) break;
    const auto offsets = job.loop.offsets(first + i * block_size);
    targets[i] = offsets[0];
    a[i] = load_as<Number>(job.a, job.a_dtype, offsets[1]);
    b[i] = load_as<Number>(job.b == nullptr ? &job.constant : job.b, job.b_dtype, offsets[2]);
  }
  BE_UNROLL
  for (int i = 0; i < per_thread; ++i) {
    if (first + i * block_size >= job.count) break;
    if constexpr (std::is_floating_point_v<Number>) {
      static_cast<Number*>(job.out)[targets[i]] = a[i] + b[i];
    } else if (!job.adder.add(a[i], b[i], job.out, targets[i])) {
      report(overflow, job.first_number + first + i * block_size);
    }
  }
}

}  // namespace

void add(const Queue& queue, const AddJob& job) {
  const Loop<3> loop = job.loop();
  const int64_t count = element_count(loop.shape);
  const bool is_constant = !job.b.location.is_gpu();
  const auto is_packed = [&](const auto& view, int i) {
    return view.dtype == job.out.dtype && loop.step(i) == 1 && is_aligned_for<uint4>(view.data);
  };
  if (!job.subtracts && loop.shape.size() == 1 && is_packed(job.out, 0) && is_packed(job.a, 1) &&
      (is_constant || is_packed(job.b, 2))) {
    return visit(job.out.dtype, [&](auto tag) {
      using T = BE_TYPE(tag);
      const DenseAdd<T> dense{static_cast<const T*>(job.a.data),
                              is_constant ? nullptr : static_cast<const T*>(job.b.data),
                              static_cast<T*>(job.out.data),
                              is_constant ? Addend<T>::of(job.b.data, job.b.dtype) : Addend<T>{},
                              count,
                              job.first_number,
                              job.checked};
      launch(queue, is_constant ? add_dense<T, true> : add_dense<T, false>,
             ceil_div(count * sizeof(T), block_size * 16), dense, queue.overflow);
    });
  }

  StridedAdd strided{DeviceLoop<3>(loop),
                     job.a.data,
                     is_constant ? nullptr : job.b.data,
                     job.out.data,
                     job.a.dtype,
                     job.b.dtype,
                     0,
                     job.exact_adder(),
                     count,
                     job.first_number};
  if (is_constant) std::memcpy(&strided.constant, job.b.data, size_of(job.b.dtype));
  auto* kernel = add_strided<Int128>;
  if (job.out.dtype == DType::float32) kernel = add_strided<float>;
  if (job.out.dtype == DType::float64) kernel = add_strided<double>;
  launch(queue, kernel, ceil_div(count, block_size * per_thread), strided, queue.overflow);
}

}  // namespace breakeven::cuda
