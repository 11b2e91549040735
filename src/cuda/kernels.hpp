// The GPU's steps. Backend documents them. All but the scans only queue their work.
#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <optional>

#include "cuda/products.hpp"

namespace breakeven::cuda {

/// Where kernels report overflow. The host reads the flag for free, and the number only if it is
/// up.
struct OverflowReport {
  long long* first = nullptr;  ///< in GPU memory
  int* flag = nullptr;         ///< in mapped host memory
};

/// What a kernel's launcher needs of its GPU.
struct Queue {
  static constexpr int64_t mailbox_bytes = 128 * kibibyte;
  static constexpr int64_t notepad_bytes = mebibyte;

  cudaStream_t stream = nullptr;
  int multiprocessors = 0;
  OverflowReport overflow;
  OverflowReport surprise;  ///< of a value outside the range that was guessed
  void* mailbox = nullptr;  ///< mapped host memory, for small results that the host waits for
  std::function<Buffer(int64_t bytes)> allocate;
  char* notepad = nullptr;  ///< GPU memory

  /// Scratch that a launcher drops before it returns. A little costs no call to CUDA.
  Buffer borrow(int64_t bytes) const {
    // At the notepad's end, a sanitizer still sees an overrun.
    return bytes <= notepad_bytes ? Buffer(Buffer(), notepad + notepad_bytes - round_up(bytes, 16))
                                  : allocate(bytes);
  }

  void wait() const;
};

/// Of a back end from cuda::open.
const Queue& queue_of(Backend& gpu);

void copy(const Queue& queue, const ConstView& from, const View& to,
          std::optional<Limits> expected = std::nullopt);

void mirror(const Queue& queue, const Matrix& first, int64_t count, int64_t stride);

const char* add(const Queue& queue, const AddJob& job);
const char* sum(const Queue& queue, const SumJob& job);
void mix(const Queue& queue, const MixJob& job);

std::array<Range, 2> scan_integers(const Queue& queue, const ConstMatrix& a, const ConstMatrix& b);
std::array<FloatSummary, 2> scan_floats(const Queue& queue, const ConstMatrix& a,
                                        const ConstMatrix& b, double* norms);

void split(const Queue& queue, const SplitJob& job);
void sum_offsets(const Queue& queue, const OffsetJob& job);

void join(const Queue& queue, const JoinJob& job);
void join_doubles(const Queue& queue, const double* values, const Epilogue& epilogue);

/// Delivers the totals of what epilogue.partial(parts, 0 to count - 1) kept.
void reduce_split_k(const Queue& queue, const Accumulator* k_parts, int count,
                    const Epilogue& epilogue);

}  // namespace breakeven::cuda
