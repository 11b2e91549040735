#include "numeric/joining.hpp"

namespace breakeven {
namespace {

constexpr uint64_t lift = uint64_t{1} << 31;

Joining make_digits(int diagonals) {
  Joining joining{.products = diagonals};
  for (int i = 0; i < diagonals; ++i) {
    joining.weights[i].word[i / 8] = uint64_t{1} << (8 * (i % 8));
    joining.start.add_multiple(-joining.weights[i], lift);
  }
  return joining;
}

Joining make_residues(int count) {
  Joining joining{.products = count, .is_residues = true};
  for (int i = 0; i < count; ++i) {
    const uint64_t modulus = moduli[i];
    Accumulator others = Accumulator::from_bits(1);
    uint64_t others_reduced = 1;
    for (int j = 0; j < count; ++j) {
      if (j == i) continue;
      others = others * Accumulator::from_bits(moduli[j]);
      others_reduced = others_reduced * moduli[j] % modulus;
    }
    uint64_t inverse = 1;
    while (inverse * others_reduced % modulus != 1) ++inverse;

    joining.weights[i].add_multiple(others, inverse);
    joining.quotient_weights[i] = static_cast<double>(inverse) / static_cast<double>(modulus);
    joining.minus_modulus = -(others * Accumulator::from_bits(modulus));
    // Topping the lift up to a multiple of the modulus cancels it, and keeps the quotient positive.
    const uint64_t top_up = modulus - lift % modulus;
    const uint64_t multiples = (lift + top_up) / modulus;
    joining.start.add_multiple(joining.weights[i], top_up);
    joining.quotient_start += static_cast<double>(multiples * inverse);
  }
  return joining;
}

ByteJoining make_bytes(int count) {
  const Joining joining = make_residues(count);
  const auto limbs_of = [](const Accumulator& value, double quotient) {
    const auto fixed = static_cast<uint64_t>(quotient * 0x1p32);
    ByteJoining::Limbs<max_words> limbs{static_cast<uint32_t>(fixed & 0xffff),
                                        static_cast<uint32_t>(fixed >> 16)};
    for (int i = 0; i < 4 * max_words; ++i)
      limbs[ByteJoining::quotient_limbs + i] = value.word[i / 4] >> (i % 4 * 16) & 0xffff;
    return limbs;
  };
  ByteJoining bytes{.products = count, .minus_modulus = limbs_of(joining.minus_modulus, 0)};
  Accumulator start{};
  double quotient_start = 0.5;  // so that cutting it off rounds
  for (int i = 0; i < count; ++i) {
    const auto limbs = limbs_of(joining.weights[i], joining.quotient_weights[i]);
    for (size_t at = 0; at < limbs.size(); ++at)
      bytes.weights[i / 2][at] |= limbs[at] << (i % 2 * 16);
    const uint64_t top_up = moduli[i] - 128;
    start.add_multiple(joining.weights[i], top_up);
    quotient_start += static_cast<double>(top_up) * joining.quotient_weights[i];
  }
  bytes.start = limbs_of(start, quotient_start);
  return bytes;
}

template <auto Make>
const auto& tabulated(int count) {
  static const auto table = [] {
    std::array<decltype(Make(0)), max_moduli + 1> all;
    for (int i = 1; i <= max_moduli; ++i) all[i] = Make(i);
    return all;
  }();
  return table[count];
}

}  // namespace

const Joining& Joining::digits(int diagonals) { return tabulated<make_digits>(diagonals); }
const Joining& Joining::residues(int count) { return tabulated<make_residues>(count); }
const ByteJoining& ByteJoining::of(int count) { return tabulated<make_bytes>(count); }

}  // namespace breakeven
