#include "cpu/block_add.hpp"

#include <hwy/cache_control.h>

#include <utility>

#include "core/host_copy.hpp"
#include "numeric/adding.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/block_add.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace breakeven::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

enum class Second : uint8_t { varies, is_subtracted, repeats_in_a_row, is_constant };

template <class Element, Second Kind>
struct Adder {
  static constexpr bool varies = Kind == Second::varies || Kind == Second::is_subtracted;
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
    const auto load = [&](const Lane* from) HWY_ATTR {
      return count == lanes ? hn::LoadU(d, from + at) : hn::LoadN(d, from + at, count);
    };
    return sums(load(a), varies ? load(b) : hn::Set(d, addend.value), at, count);
  }

  HWY_INLINE Vector sums(Vector x, Vector y, int64_t at, int64_t count) {
    if constexpr (Kind == Second::is_subtracted) return hn::Sub(x, y);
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
    if constexpr (Kind == Second::is_constant) {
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

  HWY_INLINE void add_dense(int64_t count, bool is_cold) {
    // Stores that straddle two cache lines cost double, and streaming ones must not.
    const auto to_boundary = -reinterpret_cast<uintptr_t>(out) % sizeof(Vector) / sizeof(Lane);
    int64_t at = count < 8 * lanes ? 0 : to_boundary;
    add_few(0, at);
    const auto add_cold = [&](auto bypasses) HWY_ATTR {
      for (; at + lanes <= count; at += lanes) {
        prefetch_ahead(a + at);
        if (varies) prefetch_ahead(b + at);
        bypasses ? hn::Stream(sums(at, lanes), d, out + at)
                 : hn::Store(sums(at, lanes), d, out + at);
      }
      if (bypasses) hwy::FlushStream();
    };
    if (is_cold && count >= 512)
      out == a ? add_cold(std::false_type()) : add_cold(std::true_type());
    for (; at + 2 * lanes <= count; at += 2 * lanes) {
      const Vector first = sums(at, lanes);
      const Vector second = sums(at + lanes, lanes);
      hn::StoreU(first, d, out + at);
      hn::StoreU(second, d, out + at + lanes);
    }
    for (; at < count; at += lanes) add_few(at, lesser(lanes, count - at));
  }

  HWY_INLINE void add_strided(int64_t count, int64_t a_step, int64_t b_step, int64_t out_step) {
    int64_t first = 0;
    if (out_step == 1 && magnitude(a_step) == 1 && magnitude(b_step) <= 1) {
      const auto load = [&](const Lane* from, int64_t step) HWY_ATTR {
        return step == 1 ? hn::LoadU(d, from + first)
                         : hn::Reverse(d, hn::LoadU(d, from - first - (lanes - 1)));
      };
      for (; first + lanes <= count; first += lanes)
        hn::StoreU(sums(load(a, a_step), varies ? load(b, b_step) : hn::Set(d, addend.value), first,
                        lanes),
                   d, out + first);
    }
    // Stops before the first overflow, and returns its place.
    const auto add_from = [&](int64_t at, auto checks) HWY_ATTR {
#pragma GCC unroll 4
      for (; at < count; ++at) {
        const Lane x = a[at * a_step];
        const Lane y =
            varies ? negated_if(Kind == Second::is_subtracted, b[at * b_step]) : addend.value;
        if constexpr (std::is_integral_v<Element>) {
          if (checks &&
              HWY_UNLIKELY(Kind == Second::is_constant ? addend.overflows(x) : wraps(x, y)))
            break;
        }
        out[at * out_step] = same_bits<Lane>(plus(same_bits<Element>(x), same_bits<Element>(y)));
      }
      return at;
    };
    if (std::is_integral_v<Element> && is_checking) {
      first = add_from(first, std::true_type());
      if (first == count) return;
      first_overflow = first;
      is_checking = false;
    }
    add_from(first, std::false_type());
  }
};

template <class Element, Second Kind>
HWY_NOINLINE int64_t add_typed(const BlockAdd& given) {
  using Lane = ValueType<Element>;
  const auto [a, b, out, rows, cols, checked, subtracts, is_cold] = given;
  Adder<Element, Kind> adder{static_cast<const Lane*>(a.data),
                             static_cast<const Lane*>(b.data),
                             static_cast<Lane*>(out.data),
                             {},
                             checked};
  if (Kind == Second::is_constant) adder.addend = Addend<Lane>::of(b.data, b.dtype);
  adder.addend.value = negated_if(subtracts, adder.addend.value);
  const bool is_dense = cols >= 8 && a.step == 1 && out.step == 1 && (b.step == 1 || b.step == 0);
  int64_t first_overflow = -1;
  for (int64_t row = 0; row < rows; ++row) {
    if (Kind == Second::repeats_in_a_row) adder.addend.value = negated_if(subtracts, *adder.b);
    is_dense ? adder.add_dense(cols, is_cold) : adder.add_strided(cols, a.step, b.step, out.step);
    if (HWY_UNLIKELY(adder.first_overflow >= 0))
      first_overflow = row * cols + std::exchange(adder.first_overflow, -1);
    adder.a += a.row_step;
    adder.b += b.row_step;
    adder.out += out.row_step;
  }
  return first_overflow;
}

int64_t add_any(const BlockAdd& block) {
  return visit(block.out.dtype, [&](auto tag) {
    if (block.b.is_constant()) return add_typed<BE_TYPE(tag), Second::is_constant>(block);
    if (block.b.step == 0) return add_typed<BE_TYPE(tag), Second::repeats_in_a_row>(block);
    if constexpr (std::is_integral_v<BE_TYPE(tag)>) {
      if (block.subtracts) return add_typed<BE_TYPE(tag), Second::is_subtracted>(block);
    }
    return add_typed<BE_TYPE(tag), Second::varies>(block);
  });
}

}  // namespace
}  // namespace breakeven::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include "cpu/isa.hpp"

namespace breakeven::cpu {

HWY_EXPORT(add_any);

int64_t add_block(const BlockAdd& block) {
  isa();  // limits the choice below
  return HWY_DYNAMIC_DISPATCH(add_any)(block);
}

}  // namespace breakeven::cpu
#endif
