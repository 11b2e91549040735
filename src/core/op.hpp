#pragma once

#include <cstdint>
#include <string_view>

namespace breakeven {

enum class Op : std::uint8_t { add, increment, sum, matmul };

const char* name_of(Op op);

bool is_op(std::string_view name);

/// Throws ValueError.
Op parse_op(std::string_view name);

/// How many arrays an operation takes. The step of increment is not one of them.
constexpr int array_count(Op op) { return op == Op::add || op == Op::matmul ? 2 : 1; }

}  // namespace breakeven
