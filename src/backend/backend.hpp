// What the engine asks of a device. Both operands of a product are given as lines along the inner
// axis: A as it is and B transposed, so that entry (i, j) is the dot product of lines i and j.
#pragma once

#include <array>
#include <breakeven/devices.hpp>

#include "backend/array_jobs.hpp"
#include "core/host_memory.hpp"
#include "core/matrix.hpp"
#include "core/settings.hpp"
#include "numeric/encoding.hpp"
#include "numeric/joining.hpp"
#include "numeric/mixing.hpp"
#include "numeric/sink.hpp"

namespace breakeven {

/// The multiples to which a back end needs the lines and the depth of its planes padded.
struct Padding {
  int lines;
  int depth;
};
constexpr Padding cpu_padding{1, 64};
constexpr Padding gpu_padding{32, 128};

/// The int8 planes of one operand. The order of a line's elements is the back end's own affair.
struct Planes {
  int8_t* data = nullptr;  ///< plane 0
  int64_t lines = 0;       ///< with padding, like depth
  int64_t depth = 0;
  int64_t line_stride = 0;
  int64_t plane_stride = 0;

  BE_PORTABLE int8_t* at(int plane, int64_t line) const {
    return data + plane * plane_stride + line * line_stride;
  }
};

struct SplitJob {
  ConstMatrix source;
  LineScales scales;  ///< for floats
  Encoding encoding;
  Planes planes;
  bool verifies = false;  ///< that the integers lie within `expected`, which was only a guess
  Limits expected;
};

/// terms[line] = constant + factor x (the sum of the line's digits, weighted): what the offsets of
/// a digit code add to each entry in that line.
struct OffsetJob {
  Planes planes;
  int digits = 0;
  int64_t lines = 0;
  Accumulator factor{};
  Accumulator constant{};
  Accumulator* terms = nullptr;

  /// Adds one plane's share to a term.
  BE_PORTABLE void add(Accumulator& term, int plane, int32_t digit_sum) const {
    term.add_multiple(factor * Accumulator::from(digit_sum), uint64_t{1} << (8 * plane));
  }
};

/// Whether breakeven's own kernel multiplies planes there, and cuBLAS does not.
inline bool fuses_planes(const GpuInfo& gpu) {
  return gpu.capability_major == 9 && gpu.capability_minor == 0 && !prefers_cublas_int8();
}

/// The side of the square that a pair of multiprocessors takes in a fused product.
constexpr int fused_edge = 256;

constexpr int64_t fused_squares(int64_t rows, int64_t cols) {
  return ceil_div(rows, fused_edge) * ceil_div(cols, fused_edge);
}

/// Into how many parts that kernel cuts the inner axis, where its squares would leave pairs of
/// multiprocessors idle. The parts are added as int32, so PlanesJob::Form::residues has only one.
constexpr int fused_slices(int multiprocessors, int64_t squares, int64_t depth) {
  if (depth < 2048) return 1;
  return static_cast<int>(greater<int64_t>(1, lesser(multiprocessors / 2 / squares, depth / 512)));
}

/// Every product of planes for one tile.
struct PlanesJob {
  /// All but `sums` need Rates::fuses_planes.
  enum class Form : uint8_t {
    sums,      ///< an int32 matrix for each pair, one after the other. No sum may pass 31 bits
    residues,  ///< likewise, but uint8: each sum's lifted residue by its pair's modulus
    folded,    ///< one int32 matrix: pair i counts 256^i times, and the total wraps
  };
  /// Where the first lines of a product's operands start, in bytes.
  struct Pair {
    int64_t a_offset;
    int64_t b_offset;
    int64_t depth;
  };

  ConstMatrix a;  ///< all its planes, as one dense int8 matrix
  ConstMatrix b;
  Matrix out;  ///< the first, dense along its rows
  Form form = Form::sums;
  int count = 0;
  std::array<Pair, max_moduli> pairs{};

  /// Calls a library's multiply(a, b, out) for each pair.
  void for_each_product(const auto& multiply) const {
    for (int i = 0; i < count; ++i) {
      multiply(a.moved(pairs[i].a_offset).block(0, 0, out.rows, pairs[i].depth),
               b.moved(pairs[i].b_offset).block(0, 0, out.cols, pairs[i].depth),
               out.moved(i * out.rows * out.row_stride));
    }
  }
};

struct JoinJob {
  const void* products = nullptr;
  DType dtype = DType::int32;  ///< or, on a GPU, uint8 for lifted residues
  int64_t row_stride = 0;
  int64_t product_stride = 0;
  int words = 1;
  Joining joining;
  const Accumulator* row_terms = nullptr;  ///< both or neither
  const Accumulator* col_terms = nullptr;
  Sink sink;
};

struct DirectJob {
  ConstMatrix a;
  ConstMatrix b;
  int words = 1;  ///< 0 stands for 32-bit arithmetic
  Sink sink;
};

/// Matrices of one shape and integer type, best dense along their rows. An output may be an input.
struct MixJob {
  Mix kind;
  std::array<ConstMatrix, max_mixed> inputs;
  std::array<Matrix, 4> outputs;
};

/// Products of one shape at equal steps, in elements, from the first.
struct Batch {
  int64_t count = 1;
  int64_t a_stride = 0;
  int64_t b_stride = 0;
  int64_t out_stride = 0;
  int64_t number_step = 0;
  bool is_triangle = false;  ///< a and b are equal, and only the upper triangle is needed

  BE_PORTABLE DirectJob job(DirectJob first, int64_t index) const {
    first.a = first.a.moved(index * a_stride);
    first.b = first.b.moved(index * b_stride);
    first.sink.out = first.sink.out.moved(index * out_stride);
    first.sink.numbering.first += index * number_step;
    return first;
  }
};

/// Calls may return before their work is done, but run in order.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  virtual Location location() const = 0;

  /// Scratch memory, which must be dropped before the back end. Throws MemoryError.
  virtual Buffer allocate(int64_t bytes) = 0;

  /// Copies and casts within this device's memory.
  virtual void copy(const ConstView& from, const View& to) = 0;

  virtual void add(const AddJob& job) = 0;
  virtual void sum(const SumJob& job) = 0;
  virtual void mix(const MixJob& job) = 0;

  virtual std::array<Range, 2> scan_integers(const ConstMatrix& a, const ConstMatrix& b) = 0;

  /// Also writes a norm for each line of a, then of b.
  virtual std::array<FloatSummary, 2> scan_floats(const ConstMatrix& a, const ConstMatrix& b,
                                                  double* norms) = 0;

  virtual void split(const SplitJob& job) = 0;
  virtual void sum_offsets(const OffsetJob& job) = 0;

  /// Casts integers to doubles, and verifies them as a split does.
  virtual void cast_verified(const ConstMatrix& from, const Matrix& to, Limits expected) = 0;

  /// Waits, then tells whether either has met a value that it did not expect since the last call.
  virtual bool was_surprised() = 0;

  virtual void multiply_planes(const PlanesJob& job) = 0;
  virtual void join(const JoinJob& job) = 0;

  /// BLAS, on matrices that it can take as they are. `accumulate` adds to what `out` holds.
  virtual void multiply_native(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
                               bool accumulate) = 0;

  /// The same for a x a^T, of which only the upper triangle is needed.
  virtual void multiply_triangle(const ConstMatrix& a, const Matrix& out, bool accumulate) {
    multiply_native(a, a, out, accumulate);
  }

  /// Copies the upper triangle onto the lower, in square float matrices `stride` elements apart.
  virtual void mirror(const Matrix& first, int64_t count, int64_t stride) = 0;

  /// Delivers a dense matrix of doubles that hold whole numbers.
  virtual void join_doubles(const double* values, const Sink& sink) = 0;

  virtual void multiply_direct(const DirectJob& job) = 0;

  /// Up to 2^28 entries in all.
  virtual void multiply_native_batch(const ConstMatrix& a, const ConstMatrix& b, const Matrix& out,
                                     const Batch& batch) = 0;
  virtual void multiply_direct_batch(const DirectJob& job, const Batch& batch) = 0;

  virtual void wait() = 0;

  /// Waits, then returns the lowest number of an entry that overflowed since the last call, or
  /// no_overflow.
  virtual int64_t finish() = 0;
};

}  // namespace breakeven
