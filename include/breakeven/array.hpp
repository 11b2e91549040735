#pragma once

#include <algorithm>
#include <array>
#include <breakeven/dtype.hpp>
#include <breakeven/errors.hpp>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <type_traits>

namespace breakeven {

/// A shape or its strides. It never allocates, and copies only the axes in use.
class Dims {
 public:
  static constexpr int max_rank = 32;

  Dims() {}  // NOLINT(modernize-use-equals-default): a defaulted one would zero every axis
  Dims(std::initializer_list<std::int64_t> values) : Dims(values.begin(), values.end()) {}
  template <class Value>
  Dims(const Value* first, const Value* last) {
    for (; first != last; ++first) push_back(*first);
  }
  Dims(const Dims& other) { *this = other; }
  Dims& operator=(const Dims& other) {  // NOLINT(bugprone-unhandled-self-assignment): harmless
    rank_ = other.rank_;
    for (int axis = 0; axis < rank_; ++axis) values_[axis] = other.values_[axis];
    return *this;
  }

  int size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  std::int64_t& operator[](int axis) { return values_[axis]; }
  std::int64_t operator[](int axis) const { return values_[axis]; }
  std::int64_t back() const { return values_[rank_ - 1]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + rank_; }

  void push_back(std::int64_t value) {
    if (rank_ == max_rank) throw ValueError("an array may have at most 32 axes");
    values_[rank_++] = value;
  }

  friend bool operator==(const Dims& a, const Dims& b) { return std::ranges::equal(a, b); }

 private:
  int rank_ = 0;
  std::array<std::int64_t, max_rank> values_;
};

/// Where memory lies or work runs: the host, or a GPU by its CUDA number.
struct Location {
  int gpu = -1;

  static constexpr Location host() { return {}; }
  static constexpr Location on_gpu(int index = 0) { return {index}; }
  constexpr bool is_gpu() const { return gpu >= 0; }
  friend constexpr bool operator==(Location, Location) = default;
};

/// Elements that someone else owns. Strides count elements and may be zero or negative.
template <class Void>
struct BasicView {
  Void* data = nullptr;
  DType dtype = DType::float64;
  Dims shape;
  Dims strides;
  Location location;

  BasicView() = default;
  BasicView(Void* elements, DType type, const Dims& extents, const Dims& steps,
            Location place = Location::host())
      : data(elements), dtype(type), shape(extents), strides(steps), location(place) {}

  template <std::same_as<const void> Const>
  operator BasicView<Const>() const {
    return {data, dtype, shape, strides, location};
  }
};
using View = BasicView<void>;
using ConstView = BasicView<const void>;

/// The strides of a dense array in C order.
Dims row_major_strides(const Dims& shape);

/// The number of elements. Throws ValueError for a negative or absurd extent.
std::int64_t element_count(const Dims& shape);

/// A view of dense data in C order.
template <class T>
auto view(T* data, const Dims& shape, Location location = Location::host()) {
  using Result = std::conditional_t<std::is_const_v<T>, ConstView, View>;
  return Result{data, dtype_of<T>(), shape, row_major_strides(shape), location};
}

/// A dense array that owns its memory, in C order unless it is made from a view. Copies share that
/// memory.
class Array {
 public:
  Array() = default;
  /// The elements are not initialised. Throws MemoryError or DeviceError.
  Array(const Dims& shape, DType dtype, Location location = Location::host());

  /// Elements that stay alive for as long as `owner` does.
  Array(const View& elements, std::shared_ptr<void> owner)
      : storage_(std::move(owner)), view_(elements) {}

  /// In page-locked host memory, which crosses the link at full speed with no help from the CPU.
  /// With no GPU it is ordinary memory.
  static Array pinned(const Dims& shape, DType dtype);

  const Dims& shape() const { return view_.shape; }
  DType dtype() const { return view_.dtype; }
  const View& view() const { return view_; }
  operator View() const { return view_; }
  operator ConstView() const { return view_; }

  template <class T>
  T* data() const {
    if (dtype_of<T>() != dtype()) throw TypeError("data<T>(): T is not the array's element type");
    return static_cast<T*>(view_.data);
  }

 private:
  std::shared_ptr<void> storage_;
  View view_;
};

}  // namespace breakeven
