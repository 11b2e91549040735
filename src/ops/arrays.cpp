#include "ops/arrays.hpp"

#include <fmt/format.h>

#include <breakeven/operations.hpp>

#include "core/host_copy.hpp"
#include "core/threads.hpp"
#include "engine/pipeline.hpp"
#include "ops/add.hpp"
#include "ops/hardware.hpp"

namespace breakeven {

Array::Array(const Dims& shape, DType dtype, Location location) {
  const int64_t bytes = element_count(shape) * size_of(dtype);
  storage_ = location.is_gpu() ? hardware().allocate_array(location.gpu, bytes)
                               : allocate_host_scratch(bytes);
  view_ = {storage_.get(), dtype, shape, row_major_strides(shape), location};
}

Array Array::pinned(const Dims& shape, DType dtype) {
  if (is_forked_child() || !hardware().gpus().no_gpu_reason.empty()) return {shape, dtype};
  const Buffer memory = hardware().allocate_pinned(element_count(shape) * size_of(dtype));
  return {{memory.get(), dtype, shape, row_major_strides(shape)}, memory};
}

Array cast(const ConstView& array, DType dtype, Overflow overflow) {
  Array result(array.shape, dtype);
  if (is_float(dtype) || dtype == array.dtype) {
    host_copy(array, result);
  } else if (is_float(array.dtype) || dtype == DType::boolean) {
    throw TypeError(
        fmt::format("{} values are never cast to {}", name_of(array.dtype), name_of(dtype)));
  } else {
    add_as("cast", array, Scalar(false).view(), result,
           {.dtype = dtype, .device = Location::host(), .overflow = overflow});
  }
  return result;
}

void copy_after(void* stream, const ConstView& from, const View& to) {
  if (element_count(to.shape) == 0) return;
  if (!from.location.is_gpu() && !to.location.is_gpu()) return host_copy(from, to);
  if (from.location.is_gpu() && to.location.is_gpu() && from.location != to.location) {
    const Array between(from.shape, from.dtype);
    copy_after(stream, from, between);
    return copy_after(stream, between, to);
  }
  const auto gpu = hardware().open_gpu(greater(from.location.gpu, to.location.gpu), stream);
  if (from.location == to.location) {
    gpu->copy(from, to);
  } else {
    move_across(*gpu, from, to);
  }
  gpu->finish();
}

void copy(const ConstView& from, const View& to) {
  check_view(from, "copy", "the source");
  check_output(to, from.shape, "copy");
  if (from.dtype != to.dtype) {
    throw TypeError(fmt::format("copy: the source is {} but out is {}", name_of(from.dtype),
                                name_of(to.dtype)));
  }
  copy_after(nullptr, from, to);
}

DType result_dtype(DType promoted, bool has_floats, const Options& options, const char* operation) {
  const DType wanted = options.dtype.value_or(promoted);
  if ((has_floats && !is_float(wanted)) || (wanted == DType::boolean && promoted != wanted)) {
    throw TypeError(fmt::format("{}: {} operands cannot give a result of dtype {}", operation,
                                name_of(promoted), name_of(wanted)));
  }
  return wanted;
}

DType computing_dtype(DType result, DType out, const Options& options, const char* operation) {
  if (result == out) return out;
  if ((is_float(result) && !is_float(out)) || out == DType::boolean) {
    throw TypeError(fmt::format("{}: the result is {}, which an out of dtype {} cannot hold",
                                operation, name_of(result), name_of(out)));
  }
  if (is_float(out) || result == DType::boolean) return result;
  // An exact integer is the same in any type that holds it, and low bits do not depend on high
  // ones.
  return options.overflow == Overflow::error || size_of(out) <= size_of(result) ? out : result;
}

}  // namespace breakeven
