// The steps of a product. Both operands are given as lines along the inner axis: A as it is and B
// transposed, so that entry (i, j) is the dot product of lines i and j.
#pragma once

#include <array>
#include <span>

#include "core/matrix.hpp"
#include "numeric/encoding.hpp"
#include "numeric/epilogue.hpp"
#include "numeric/joining.hpp"
#include "numeric/mixing.hpp"

namespace breakeven {

/// An m x k matrix by a k x n one.
struct Extents {
  int64_t m = 0;
  int64_t k = 0;
  int64_t n = 0;

  double multiply_adds() const {
    return static_cast<double>(m) * static_cast<double>(k) * static_cast<double>(n);
  }
};

/// The int8 planes of one operand. The order of a line's elements is the back end's own affair.
struct Planes {
  int8_t* data = nullptr;  ///< plane 0
  int64_t lines = 0;       ///< with padding, like depth
  int64_t depth = 0;
  int64_t line_stride = 0;
  int64_t plane_stride = 0;
  /// As VNNI and AMX want B: four elements of each line in turn, then the next four of each.
  bool is_interleaved = false;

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

struct JoinJob {
  const void* products = nullptr;
  DType dtype = DType::int32;  ///< or, on a GPU, uint8 for lifted residues
  int64_t row_stride = 0;
  int64_t product_stride = 0;
  int words = 1;
  Joining joining;
  const Accumulator* row_terms = nullptr;  ///< both or neither
  const Accumulator* col_terms = nullptr;
  Epilogue epilogue;
};

struct DirectJob {
  ConstMatrix a;
  ConstMatrix b;
  int words = 1;  ///< 0 stands for 32-bit arithmetic
  Epilogue epilogue;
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

  BE_PORTABLE DirectJob job(DirectJob first, int64_t index) const {
    first.a = first.a.moved(index * a_stride);
    first.b = first.b.moved(index * b_stride);
    first.epilogue.out = first.epilogue.out.moved(index * out_stride);
    first.epilogue.numbering.first += index * number_step;
    return first;
  }
};

/// What becomes of products of planes. All but `sums` need a kernel that fuses its epilogue.
enum class PlaneForm : uint8_t {
  sums,      ///< an int32 matrix for each pair, one after the other. No sum may pass 31 bits
  residues,  ///< likewise, but uint8: each sum's lifted residue by its pair's modulus
  folded,    ///< one int32 matrix: pair i counts 256^i times, and the total wraps
};

/// Where the first lines of two planes start, in bytes, and how long they are.
struct PlanePair {
  int64_t a_offset = 0;
  int64_t b_offset = 0;
  int64_t depth = 0;
};

/// The multiplying itself, for a kernel to do or to price. Floats lie so that BLAS can take them,
/// and of planes `a` and `b` hold all as one dense matrix, which is of uint32 if it is interleaved.
/// Neither has more of an epilogue than its `out`, which is dense along its rows.
struct MultiplyJob : DirectJob {
  enum class Operands : uint8_t { integers, floats, planes };

  Operands operands = Operands::integers;
  Batch batch;
  bool fits_int32 = false;      ///< every integer does
  bool accumulates = false;     ///< floats are added to what `out` holds
  bool is_triangle = false;     ///< they are equal, and only the upper triangle is needed
  bool needs_library = false;   ///< Method::native, which reports show as the peer
  bool holds_residues = false;  ///< the planes do, and not digits
  PlaneForm form = PlaneForm::sums;
  std::span<const PlanePair> pairs;

  const Matrix& out() const { return epilogue.out; }
  int64_t fewer_lines() const { return lesser(out().rows, out().cols); }
  int64_t outputs() const {
    return pairs.empty() || form == PlaneForm::folded ? 1 : std::ssize(pairs);
  }

  /// Of one output's product.
  Extents size() const {
    int64_t depth = pairs.empty() ? a.cols : 0;
    for (const PlanePair& pair : pairs) depth += pair.depth;
    return {out().rows, depth / outputs(), out().cols};
  }

  /// Read and written in all.
  double bytes() const {
    const auto [m, k, n] = size();
    return static_cast<double>(batch.count * outputs()) *
           static_cast<double>(k * (m * size_of(a.dtype) + n * size_of(b.dtype)) + out().bytes());
  }

  /// Calls multiply(a, b, out) for each pair of planes.
  void for_each_pair(const auto& multiply) const {
    for (int64_t i = 0; const auto& [a_offset, b_offset, depth] : pairs) {
      multiply(
          a.moved(a_offset).block(0, 0, out().rows, depth),
          b.moved(b_offset / size_of(b.dtype)).block(0, 0, out().cols, depth / size_of(b.dtype)),
          out().moved(i++ * out().rows * out().row_stride));
    }
  }
};

}  // namespace breakeven
