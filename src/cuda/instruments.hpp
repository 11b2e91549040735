// CUDA as a hand-written program uses it, and the means to time that. It needs no CUDA header.
#pragma once

#include <array>
#include <functional>
#include <memory>

#include <breakeven/call.hpp>
#include <string>
#include <vector>
#include "core/host_memory.hpp"
#include "numeric/textbook.hpp"

namespace breakeven::cuda {

/// What cudaLaunchKernel takes.
using Kernel = const void*;

struct Geometry {
  std::array<int64_t, 3> grid{1, 1, 1};
  std::array<int64_t, 3> block{1, 1, 1};
  int64_t shared_bytes = 0;  ///< dynamic

  int64_t threads() const { return block[0] * block[1] * block[2]; }
};

struct KernelFacts {
  int registers = 0;
  int64_t shared_bytes = 0;  ///< static and dynamic
  double occupancy = 0;
  std::string problem;  ///< why it cannot be launched so, or ""
};

struct KernelTime {
  double seconds = 0;
  bool is_throttled = false;
};

enum class Wait : uint8_t { automatic, spin, yield, block };

/// Streams are numbered from 0, and made as they are named. Everything throws DeviceError.
class Instruments {
 public:
  Instruments() = default;
  Instruments(const Instruments&) = delete;
  Instruments& operator=(const Instruments&) = delete;
  virtual ~Instruments() = default;

  /// cudaMemcpyAsync, with none of breakeven's staging.
  virtual void copy(const void* from, void* to, int64_t bytes, int stream) = 0;
  virtual void launch(Kernel kernel, const Geometry& geometry, void** arguments, int stream) = 0;
  virtual KernelFacts facts(Kernel kernel, const Geometry& geometry) = 0;
  /// For all streams.
  virtual void wait(Wait how) = 0;
  /// For those of the caller's own code too.
  virtual void wait_for_device() = 0;

  virtual int64_t cache_bytes() const = 0;
  /// Leaves nothing of a job's arrays in the GPU's cache, and nothing there to be written back.
  virtual void flush_cache() = 0;

  /// Times by events what `queue` puts on stream 0. The stream is held until all of it is queued,
  /// which keeps the launch's latency out.
  virtual KernelTime time(const std::function<void()>& queue) = 0;

  /// Of the GPU's time, that goes to other processes.
  virtual double lost_share() = 0;

  /// Records an event, and returns its number.
  virtual int mark(int stream) = 0;
  /// Waits, then gives each mark's seconds after the first, and forgets them.
  virtual std::vector<double> take_marks() = 0;

  /// Each file is loaded once, and stays.
  virtual Kernel load_kernel(const std::string& cubin_path, const std::string& entry) = 0;

  /// The address of a variable in a file that has been loaded.
  virtual void* variable(const std::string& cubin_path, const std::string& symbol) = 0;

  /// Memory past whose end every access is a fault, if the GPU can_guard_memory.
  virtual Buffer allocate_guarded(int64_t bytes, int alignment) = 0;

  /// Takes a TextbookJob. A thread handles 1, 2, 4 or 8 neighbouring elements; in a product,
  /// entries of one column, or for 0 a whole row. A sum needs 8 bytes of shared memory for each
  /// thread.
  virtual Kernel textbook_kernel(Op op, DType dtype, int per_thread) const = 0;
};

/// That GPU is this thread's current one for as long as they live.
std::unique_ptr<Instruments> open_instruments(int index);

}  // namespace breakeven::cuda
