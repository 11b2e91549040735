// The arithmetic that the GPU runs, against the compiler's 128-bit integers.
#include <numeric>
#include <random>

#include "numeric/encoding.hpp"
#include "numeric/joining.hpp"
#include "support.hpp"

namespace breakeven {
namespace {

/// Of any length from 1 to 64 bits, and either sign.
int64_t any_size(std::mt19937_64& random) {
  return static_cast<int64_t>(random()) >> (random() % 64);
}

TEST(Wide, AddsSignedAndUnsignedProducts) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 10000; ++trial) {
    const int64_t a = any_size(random);
    const int64_t b = any_size(random);
    Accumulator both_signed{};
    Accumulator mixed{};
    both_signed.add_product(a, true, b, true);
    mixed.add_product(a, false, b, true);
    ASSERT_EQ(both_signed, Accumulator::from(Int128{a} * b));
    ASSERT_EQ(mixed, Accumulator::from(Int128{static_cast<uint64_t>(a)} * b));
    ASSERT_EQ(Accumulator::from(a) * Accumulator::from(b), both_signed);
  }
}

TEST(Wide, CarriesIntoTheThirdWordAndPrints) {
  Accumulator sum{};
  for (int i = 0; i < 1000; ++i) sum.add_product(~uint64_t{0}, false, ~uint64_t{0}, false);
  EXPECT_EQ(to_string(sum), "340282366920938463426481119284349108225000");
  EXPECT_EQ(to_string(-sum), "-340282366920938463426481119284349108225000");
  EXPECT_EQ(to_string(Accumulator{}), "0");
}

TEST(Wide, RoundsOnceToTheNearestFloat) {
  std::mt19937_64 random(2);
  for (int trial = 0; trial < 20000; ++trial) {
    // Odd trials lie within one of a tie, in float32 or in float64.
    const int digits = trial % 4 == 1 ? 24 : 53;
    const Int128 tie = Int128{random() >> (63 - digits) | 1} << (random() % 70);
    const Int128 value = trial % 2 == 0 ? Int128{any_size(random)} * any_size(random)
                                        : tie + static_cast<int>(random() % 3) - 1;
    ASSERT_EQ(Wide<2>::from(value).rounded<float>(), static_cast<float>(value));
    ASSERT_EQ(Accumulator::from(value).rounded<double>(), static_cast<double>(value));
    const Accumulator shifted = Accumulator::from(value) * Accumulator::from(Int128{1} << 60);
    ASSERT_EQ(shifted.rounded<double>(), static_cast<double>(value) * 0x1p60);
  }
}

TEST(Digits, RebuildBothEndsOfAnyRange) {
  std::mt19937_64 random(3);
  for (int trial = 0; trial < 10000; ++trial) {
    const auto [low, high] = std::minmax({any_size(random), any_size(random)});
    const DigitCode code = DigitCode::for_range({low, high}, 16);
    for (const int64_t value : {low, high}) {
      Int128 rebuilt = code.offset;
      for (int i = 0; i < code.count; ++i)
        rebuilt += digit(value + code.bias(), i) * (Int128{1} << (8 * i));
      ASSERT_TRUE(rebuilt == value) << low << ".." << high;
    }
  }
}

TEST(Residues, HaveCoprimeModuliThatCoverTheWidestTile) {
  for (int i = 0; i < max_moduli; ++i) {
    for (int j = 0; j < i; ++j) EXPECT_EQ(std::gcd(moduli[i], moduli[j]), 1);
  }
  EXPECT_EQ(moduli_for(0x1p128 * 0x1p17), max_moduli);
}

TEST(Residues, AreCongruentToTheValue) {
  std::mt19937_64 random(4);
  const Encoding encoding = Encoding::residues(max_moduli, range_of(DType::int64));
  for (int trial = 0; trial < 5000; ++trial) {
    const int64_t value = any_size(random);
    for (int i = 0; i < max_moduli; ++i) {
      const auto word = encoding.word_of<uint64_t>(value, 0);
      const int residue = digit(encoding.reducers[i].lifted_residue(word), 0);
      ASSERT_TRUE((Int128{value} - residue) % moduli[i] == 0) << value << " mod " << moduli[i];
    }
  }
}

TEST(Residues, JoinToTheValueAtTheEdgeOfTheirCapacity) {
  std::mt19937_64 random(5);
  for (int count = 1; count <= 16; ++count) {
    const Joining& joining = Joining::residues(count);
    for (int trial = 0; trial < 500; ++trial) {
      const Int128 value = static_cast<Int128>(residue_capacity(count)) * (trial % 2 == 0 ? 1 : -1);
      Accumulator sum = joining.start;
      double quotient = joining.quotient_start;
      for (int i = 0; i < count; ++i) {
        // Products come unreduced, from anywhere in int32.
        const int64_t multiple = static_cast<int32_t>(random()) / 257 * int64_t{moduli[i]};
        const auto product = static_cast<int32_t>(value % moduli[i] + multiple);
        joining.add(sum, i, product);
        joining.add_quotient(quotient, i, product);
      }
      joining.reduce(sum, quotient);
      ASSERT_EQ(sum, Accumulator::from(value)) << count << " moduli";
    }
  }
}

TEST(Residues, JoinFromBytesToAnyValueWithinTheirCapacity) {
  std::mt19937_64 random(6);
  for (int count = 1; count <= max_moduli; ++count) {
    const ByteJoining& joining = ByteJoining::of(count);
    for (int trial = 0; trial < 500; ++trial) {
      // The value is part x 2^shift, since it may pass 128 bits.
      const int shift = greater(0, std::ilogb(residue_capacity(count)) - 100);
      const auto most = static_cast<Int128>(std::ldexp(residue_capacity(count), -shift));
      const Int128 part = (trial < 100 ? most - trial / 2 : most / 1000 * (random() % 1000)) *
                          (trial % 2 == 0 ? 1 : -1);
      auto sum = joining.begin<max_words>();
      for (int i = 0; i < count; ++i) {
        const Int128 modulus = moduli[i];
        auto byte = static_cast<uint32_t>(
            (part % modulus * (Int128{1} << shift) % modulus + modulus + 128) % modulus);
        if (byte + moduli[i] < 256 && random() % 2 == 0) byte += moduli[i];
        joining.add(sum, i / 2, byte << (i % 2 * 8 + trial % 3 / 2 * 16), trial % 3 == 2);
      }
      ASSERT_EQ(joining.total<max_words>(sum),
                Accumulator::from(part) * Accumulator::from(Int128{1} << shift))
          << count << " moduli";
    }
  }
}

}  // namespace
}  // namespace breakeven
