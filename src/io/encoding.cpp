#include "io/encoding.hpp"

#include <simdutf.h>

namespace breakeven::io {

std::string as_utf8(std::string bytes) {
  const simdutf::encoding_type encoding = simdutf::BOM::check_bom(bytes.data(), bytes.size());
  bytes.erase(0, simdutf::BOM::bom_byte_size(encoding));
  const bool is_little = encoding == simdutf::UTF16_LE;
  if (!is_little && encoding != simdutf::UTF16_BE) return bytes;
  auto* units = reinterpret_cast<char16_t*>(bytes.data());
  const size_t count = bytes.size() / 2;
  if (!is_little) simdutf::change_endianness_utf16(units, count, units);
  simdutf::to_well_formed_utf16le(units, count, units);
  std::string text(simdutf::utf8_length_from_utf16le(units, count), '\0');
  text.resize(simdutf::convert_valid_utf16le_to_utf8(units, count, text.data()));
  return text;
}

}  // namespace breakeven::io
