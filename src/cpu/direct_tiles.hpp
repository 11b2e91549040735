// One thread's share of a direct product. Each returns the first entry that overflowed.
#pragma once

#include "backend/backend.hpp"

namespace breakeven::cpu {

/// The most lines of either operand that each kernel takes at once.
constexpr int64_t max_blocked_lines = 768;
constexpr int64_t max_dot_lines = 32;

/// Packs both operands and multiplies in register tiles. For at most one word.
int64_t blocked_tile(const DirectJob& job);

/// The same where each uint16 of the operands is two int8.
int64_t blocked_pair_tile(const DirectJob& job);

/// One dot product for each entry. For thin shapes, and for sums of several words.
int64_t dot_tile(const DirectJob& job);

/// For bools in short steps along B's lines. An entry stops at its first true term.
constexpr int64_t max_any_rows = 8;
constexpr int64_t max_any_step = 4;
int64_t any_tile(const DirectJob& job);

/// For a few rows of the result: adds multiples of B's rows as they lie. Where the values then show
/// that one word was too few, dot_tile does it again.
constexpr int64_t max_scaled_rows = 3;
constexpr int64_t max_scaled_lines = 1024;
int64_t scaled_rows_tile(const DirectJob& job);

}  // namespace breakeven::cpu
