#include "numeric/wide.hpp"

namespace breakeven {

std::string to_string(const Accumulator& value) {
  Accumulator rest = value.is_negative() ? -value : value;
  std::string text;
  do {
    UInt128 remainder = 0;
    for (int i = max_words - 1; i >= 0; --i) {
      const UInt128 part = remainder << 64 | rest.word[i];
      rest.word[i] = static_cast<uint64_t>(part / 10);
      remainder = part % 10;
    }
    text.insert(text.begin(), static_cast<char>('0' + static_cast<int>(remainder)));
  } while (rest != Accumulator{});
  return value.is_negative() ? "-" + text : text;
}

}  // namespace breakeven
