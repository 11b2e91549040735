#include "core/shape.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace breakeven {
namespace {

// Far above any memory, and low enough that counts of bytes never overflow.
constexpr int64_t max_elements = int64_t{1} << 48;

std::pair<uintptr_t, uintptr_t> address_span(const ConstView& view) {
  int64_t low = 0;
  int64_t high = 1;
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    const int64_t reach = (view.shape[axis] - 1) * view.strides[axis];
    (reach < 0 ? low : high) += reach;
  }
  const auto base = reinterpret_cast<uintptr_t>(view.data);
  return {base + low * size_of(view.dtype), base + high * size_of(view.dtype)};
}

}  // namespace

std::string to_string(const Dims& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

int64_t element_count(const Dims& shape) {
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw ValueError(fmt::format("shape {} is negative", to_string(shape)));
    empty |= extent == 0;
    if (__builtin_mul_overflow(count, greater<int64_t>(extent, 1), &count) ||
        count > max_elements) {
      throw ValueError(fmt::format("shape {} has more than 2^48 elements", to_string(shape)));
    }
  }
  return empty ? 0 : count;
}

Dims row_major_strides(const Dims& shape) {
  Dims strides = shape;
  uint64_t step = 1;  // unsigned, since element_count refuses absurd shapes only later
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<int64_t>(step);
    step *= greater<int64_t>(shape[axis], 1);
  }
  return strides;
}

Dims column_major_strides(const Dims& shape) {
  Dims strides;
  for (uint64_t step = 1; const int64_t extent : shape) {
    strides.push_back(static_cast<int64_t>(step));
    step *= greater<int64_t>(extent, 1);
  }
  return strides;
}

std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_shapes(b, a);
  Dims shape = a;
  for (int axis = 0; axis < b.size(); ++axis) {
    int64_t& extent = shape[a.size() - b.size() + axis];
    if (extent == 1) extent = b[axis];
    if (b[axis] != 1 && b[axis] != extent) return std::nullopt;
  }
  return shape;
}

Dims broadcast_strides(const Dims& shape, const Dims& strides, const Dims& target) {
  Dims result;
  for (int axis = shape.size() - target.size(); axis < shape.size(); ++axis) {
    result.push_back(axis < 0 || shape[axis] == 1 ? 0 : strides[axis]);
  }
  return result;
}

Dims unravel(int64_t flat, const Dims& shape) {
  Dims index = shape;
  for (int axis = shape.size() - 1; axis >= 0; --axis) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

Dims axes_by_stride(const Dims& strides) {
  // An insertion sort, because std::stable_sort allocates and this is on every call's path.
  Dims axes;
  for (int axis = 0; axis < strides.size(); ++axis) {
    axes.push_back(axis);
    for (int at = axis; at > 0; --at) {
      if (magnitude(strides[static_cast<int>(axes[at - 1])]) >= magnitude(strides[axis])) break;
      std::swap(axes[at - 1], axes[at]);
    }
  }
  return axes;
}

Dims dense_strides_like(const ConstView& view) {
  const Dims axes = axes_by_stride(view.strides);
  Dims strides = view.strides;
  int64_t step = 1;
  for (int at = axes.size() - 1; at >= 0; --at) {
    const auto axis = static_cast<int>(axes[at]);
    strides[axis] = step;
    step *= greater<int64_t>(view.shape[axis], 1);
  }
  return strides;
}

bool is_dense(const ConstView& view) {
  ConstView dense = view;
  dense.strides = dense_strides_like(view);
  return is_same_view(view, dense);
}

bool is_column_major(const ConstView& view) {
  int64_t previous = 0;
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1 || view.strides[axis] == 0) continue;
    if (magnitude(view.strides[axis]) < previous) return false;
    previous = magnitude(view.strides[axis]);
  }
  return true;
}

bool is_same_view(const ConstView& a, const ConstView& b) {
  if (a.data != b.data || a.dtype != b.dtype || a.location != b.location || a.shape != b.shape) {
    return false;
  }
  for (int axis = 0; axis < a.shape.size(); ++axis) {
    if (a.shape[axis] > 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

bool may_overlap(const ConstView& a, const ConstView& b) {
  if (a.location != b.location) return false;
  const auto [a_low, a_high] = address_span(a);
  const auto [b_low, b_high] = address_span(b);
  return a_low < b_high && b_low < a_high;
}

void check_view(const ConstView& view, const char* operation, const char* role) {
  const char* fault = nullptr;
  if (view.shape.size() != view.strides.size()) {
    fault = "needs one stride for each axis";
  } else if (element_count(view.shape) == 0) {
    return;
  } else if (view.data == nullptr) {
    fault = "has a null pointer";
  } else if ((reinterpret_cast<uintptr_t>(view.data) & (size_of(view.dtype) - 1)) != 0) {
    fault = "is not aligned to its element type";
  }
  for (int axis = 0; axis < view.shape.size() && fault == nullptr; ++axis) {
    if (magnitude(Int128{view.strides[axis]}) * (view.shape[axis] - 1) > int64_t{1} << 52)
      fault = "has a stride that spans more memory than there is";
  }
  if (fault != nullptr) throw ValueError(fmt::format("{}: {} {}", operation, role, fault));
}

void check_output(const ConstView& out, const Dims& shape, const char* operation) {
  check_view(out, operation, "out");
  if (out.shape != shape) {
    throw ValueError(fmt::format("{}: out has shape {} but the result has shape {}", operation,
                                 to_string(out.shape), to_string(shape)));
  }
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (out.strides[axis] == 0 && shape[axis] > 1 && element_count(shape) > 0) {
      throw ValueError(fmt::format("{}: out repeats its elements along axis {}", operation, axis));
    }
  }
}

}  // namespace breakeven
