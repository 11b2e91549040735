#include "cpu/gather.hpp"

namespace breakeven::cpu {

template void gather_integers(const ConstMatrix&, uint32_t*, int64_t);
template void gather_integers(const ConstMatrix&, uint64_t*, int64_t);

}  // namespace breakeven::cpu
