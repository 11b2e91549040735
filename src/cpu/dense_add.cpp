#include "cpu/dense_add.hpp"

#include <hwy/cache_control.h>

#include "core/host_copy.hpp"
#include "numeric/adding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/dense_add.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace breakeven::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class Element, bool IsConstant>
struct Adder {
  using Lane = ValueType<Element>;
  using Vector = hn::Vec<hn::ScalableTag<Lane>>;
  static constexpr hn::ScalableTag<Lane> d{};
  static constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(d));

  const Lane* a;
  const Lane* b;
  Lane* out;
  Addend<Lane> addend;
  bool is_checking;
  int64_t first_overflow = -1;

  /// The sums of `count` elements from `at`.
  HWY_INLINE Vector sums(int64_t at, int64_t count) {
    const Vector x = count == lanes ? hn::LoadU(d, a + at) : hn::LoadN(d, a + at, count);
    Vector y = hn::Set(d, addend.value);
    if (!IsConstant) y = count == lanes ? hn::LoadU(d, b + at) : hn::LoadN(d, b + at, count);
    const Vector sum = hn::Add(x, y);
    if constexpr (std::is_same_v<Element, Bool>) {
      return hn::Min(hn::Or(x, y), hn::Set(d, 1));
    } else if constexpr (std::is_integral_v<Element>) {
      if (!is_checking) return sum;
      const auto wrong = overflows(x, y, sum);
      if (HWY_LIKELY(hn::AllFalse(d, wrong))) return sum;
      if (const auto lane = static_cast<int64_t>(hn::FindKnownFirstTrue(d, wrong)); lane < count) {
        first_overflow = at + lane;
        is_checking = false;
      }
    }
    return sum;
  }

  HWY_INLINE auto overflows(Vector x, Vector y, Vector sum) const {
    if constexpr (IsConstant) {
      return hn::Or(hn::Lt(x, hn::Set(d, addend.low)), hn::Gt(x, hn::Set(d, addend.high)));
    } else if constexpr (std::is_signed_v<Lane>) {
      return hn::IsNegative(hn::And(hn::Xor(x, sum), hn::Xor(y, sum)));
    } else {
      return hn::Lt(sum, x);
    }
  }

  HWY_INLINE void add_few(int64_t at, int64_t count) {
    if (count > 0) hn::StoreN(sums(at, count), d, out + at, count);
  }

  HWY_INLINE int64_t add(int64_t count, bool is_cold) {
    // Stores that straddle two cache lines cost double, and streaming ones must not.
    const auto to_boundary = -reinterpret_cast<uintptr_t>(out) % sizeof(Vector) / sizeof(Lane);
    int64_t at = lesser<int64_t>(count, to_boundary);
    add_few(0, at);
    const auto add_cold = [&](auto bypasses) HWY_ATTR {
      for (; at + lanes <= count; at += lanes) {
        prefetch_ahead(a + at);
        if (!IsConstant) prefetch_ahead(b + at);
        bypasses ? hn::Stream(sums(at, lanes), d, out + at)
                 : hn::Store(sums(at, lanes), d, out + at);
      }
      if (bypasses) hwy::FlushStream();
    };
    if (is_cold) out == a ? add_cold(std::false_type()) : add_cold(std::true_type());
    for (; at + lanes <= count; at += lanes) hn::Store(sums(at, lanes), d, out + at);
    add_few(at, count - at);
    return first_overflow;
  }
};

template <class Element, bool IsConstant>
HWY_NOINLINE int64_t add_typed(const DenseAdd& run) {
  using Lane = ValueType<Element>;
  Adder<Element, IsConstant> adder{
      static_cast<const Lane*>(run.a), static_cast<const Lane*>(run.b), static_cast<Lane*>(run.out),
      IsConstant ? Addend<Lane>::of(run.b, run.b_dtype) : Addend<Lane>{}, run.checked};
  return adder.add(run.count, run.is_cold);
}

int64_t add_any(const DenseAdd& run) {
  return visit(run.dtype, [&](auto tag) {
    return run.is_b_constant ? add_typed<BE_TYPE(tag), true>(run)
                             : add_typed<BE_TYPE(tag), false>(run);
  });
}

}  // namespace
}  // namespace breakeven::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "cpu/isa.hpp"

namespace breakeven::cpu {

HWY_EXPORT(add_any);

int64_t add_dense(const DenseAdd& run) {
  isa();  // limits the choice below
  return HWY_DYNAMIC_DISPATCH(add_any)(run);
}

}  // namespace breakeven::cpu
#endif
