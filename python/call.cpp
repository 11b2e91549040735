#include "call.hpp"

#include <algorithm>

#include "cuda/gpu.hpp"
#include "measure/stopwatch.hpp"

namespace breakeven::python {

Options options_from(nb::handle dtype, std::string_view device, std::string_view overflow,
                     std::string_view method) {
  Options options{.device = parse_device(device),
                  .overflow = parse_overflow(overflow),
                  .method = parse_method(method)};
  if (!dtype.is_none()) options.dtype = dtype_from(dtype);
  return options;
}

Unlocked::Unlocked(Options& options, std::span<const PyArray* const> arrays) {
  constexpr int64_t few_elements = 4096;
  bool is_brief = !options.device || !options.device->is_gpu();
  const PyArray* ordered = nullptr;
  for (const PyArray* array : arrays) {
    const View& view = array->view();
    is_brief = is_brief && !view.location.is_gpu() && element_count(view.shape) <= few_elements;
    if (!view.location.is_gpu() || (ordered != nullptr && array->shares_stream_with(*ordered)))
      continue;
    // Arrays of two libraries may have two streams, and the operation waits for only one.
    if (ordered != nullptr) {
      void* stream = array->stream();
      const nb::gil_scoped_release release;
      cuda::open(view.location.gpu, stream);
    } else {
      options.stream = array->stream();
      ordered = array;
    }
  }
  if (is_brief) return;

  // Taking the lock can mean waiting for another thread's turn to end, so it is done rarely.
  options.poll = [since = measure::Stopwatch()]() mutable {
    if (since.seconds() < 0.05) return;
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    since = {};
  };
  release_.emplace();
}

}  // namespace breakeven::python
