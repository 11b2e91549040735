// Questions about shapes, strides and views.
#pragma once

#include <breakeven/array.hpp>
#include <optional>
#include <string>

#include <numeric>
#include "core/portable.hpp"

namespace breakeven {

/// As NumPy prints it: "(3, 4)" or "(3,)".
std::string to_string(const Dims& shape);

inline int64_t byte_count(const ConstView& view) {
  return element_count(view.shape) * size_of(view.dtype);
}

/// The address `elements` further on.
template <class Void>
BE_PORTABLE Void* advance(Void* data, DType dtype, int64_t elements) {
  using Byte = std::conditional_t<std::is_const_v<Void>, const char, char>;
  return static_cast<Byte*>(data) + elements * size_of(dtype);
}

/// The part of a view from `first` along one axis, of at most `count` steps.
template <class Void>
BasicView<Void> slice(BasicView<Void> view, int axis, int64_t first, int64_t count) {
  view.data = advance(view.data, view.dtype, first * view.strides[axis]);
  view.shape[axis] = lesser(count, view.shape[axis] - first);
  return view;
}

/// The view that runs the other way along one axis.
template <class Void>
BasicView<Void> flipped(BasicView<Void> view, int axis) {
  view.data = advance(view.data, view.dtype, (view.shape[axis] - 1) * view.strides[axis]);
  view.strides[axis] = -view.strides[axis];
  return view;
}

/// The view whose leading axes are those that `order` names.
template <class Void>
BasicView<Void> permuted(const BasicView<Void>& view, const Dims& order) {
  BasicView<Void> result = view;
  for (int axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = view.shape[static_cast<int>(order[axis])];
    result.strides[axis] = view.strides[static_cast<int>(order[axis])];
  }
  return result;
}

/// Where an index leads, along the axes that have strides.
inline int64_t offset_of(const Dims& index, const Dims& strides) {
  return std::inner_product(strides.begin(), strides.end(), index.begin(), int64_t{0});
}

/// The strides of a dense array in Fortran's order.
Dims column_major_strides(const Dims& shape);

/// NumPy's broadcasting. Empty where the shapes do not go together.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

/// The strides that show an array under a shape that it broadcasts to.
Dims broadcast_strides(const Dims& shape, const Dims& strides, const Dims& target);

/// The position of the element that is number `flat` in C order.
Dims unravel(int64_t flat, const Dims& shape);

/// The axes from the longest stride to the shortest.
Dims axes_by_stride(const Dims& strides);

/// Dense strides that keep the order in which a view's axes lie in memory.
Dims dense_strides_like(const ConstView& view);

/// Whether the elements fill one stretch of memory, with the axes in any order.
bool is_dense(const ConstView& view);

/// Whether both show the same elements in the same places.
bool is_same_view(const ConstView& a, const ConstView& b);

/// False only where the two surely share no memory.
bool may_overlap(const ConstView& a, const ConstView& b);

/// Throws ValueError where a view cannot describe real memory. `role` names it in the message.
void check_view(const ConstView& view, const char* operation, const char* role);

/// Also refuses a view that holds one element in several places.
void check_output(const ConstView& out, const Dims& shape, const char* operation);

/// Whether each axis takes longer steps through memory than the one before it.
bool is_column_major(const ConstView& view);

}  // namespace breakeven
