// Walks several strided arrays of one shape together, in long runs.
#pragma once

#include <array>

#include "core/shape.hpp"

namespace breakeven {

/// The axes of N arrays, in the memory order of the first, with neighbours merged where all allow.
template <int N>
struct Loop {
  using Offsets = std::array<int64_t, N>;

  Dims shape;  ///< never empty
  std::array<Dims, N> strides;

  Loop(const Dims& full_shape, const std::array<const Dims*, N>& full_strides) {
    for (const int64_t sorted : axes_by_stride(*full_strides[0])) {
      const auto axis = static_cast<int>(sorted);
      if (full_shape[axis] == 1) continue;
      bool merges = !shape.empty();
      for (int i = 0; i < N && merges; ++i) {
        merges = strides[i].back() == (*full_strides[i])[axis] * full_shape[axis];
      }
      if (!merges) append_axis();
      shape[shape.size() - 1] *= full_shape[axis];
      for (int i = 0; i < N; ++i) strides[i][shape.size() - 1] = (*full_strides[i])[axis];
    }
    if (shape.empty()) append_axis();
  }

  /// The step of array `i` within a run.
  int64_t step(int i) const { return strides[i].back(); }

  /// The step from one run to the next within a block.
  int64_t row_step(int i) const { return shape.size() > 1 ? strides[i][shape.size() - 2] : 0; }

  /// Makes the longest axis the innermost, if runs are shorter than `wanted`.
  void lengthen_runs(int64_t wanted) {
    const int inner = shape.size() - 1;
    const auto longest = static_cast<int>(std::ranges::max_element(shape) - shape.begin());
    if (shape[inner] >= lesser(wanted, shape[longest])) return;
    std::swap(shape[inner], shape[longest]);
    for (Dims& each : strides) std::swap(each[inner], each[longest]);
  }

  /// Without the innermost axes. One must remain.
  Loop outer(int dropped) const {
    Loop rest = *this;
    rest.shape = {shape.begin(), shape.end() - dropped};
    for (int i = 0; i < N; ++i) rest.strides[i] = {strides[i].begin(), strides[i].end() - dropped};
    return rest;
  }

  /// Calls block(offsets, runs, length) for the elements numbered first to last - 1.
  template <class Block>
  void for_each_block(int64_t first, int64_t last, Block&& block) const {
    if (first >= last) return;
    const int inner = shape.size() - 1;
    Dims index = inner == 0 ? Dims{first} : unravel(first, shape);
    while (first < last) {
      Offsets offsets{};
      for (int axis = 0; axis <= inner; ++axis) {
        for (int i = 0; i < N; ++i) offsets[i] += index[axis] * strides[i][axis];
      }
      const int64_t length = lesser(shape[inner] - index[inner], last - first);
      int64_t runs = 1;
      if (inner > 0 && length == shape[inner]) {
        runs = shape[inner - 1] - index[inner - 1];
        if (runs * length > last - first) runs = (last - first) / length;
        index[inner - 1] += runs - 1;
      }
      block(offsets, runs, length);
      first += runs * length;
      index[inner] = 0;
      for (int axis = inner - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis) index[axis] = 0;
    }
  }

  /// Calls run(offsets, length) for the same.
  template <class Run>
  void for_each_run(int64_t first, int64_t last, Run&& run) const {
    for_each_block(first, last, [&](Offsets offsets, int64_t runs, int64_t length) {
      for (; runs > 0; --runs) {
        run(offsets, length);
        for (int i = 0; i < N; ++i) offsets[i] += row_step(i);
      }
    });
  }

 private:
  void append_axis() {
    shape.push_back(1);
    for (Dims& each : strides) each.push_back(1);
  }
};

}  // namespace breakeven
