#include <fmt/format.h>

#include <Eigen/Core>
#include <charconv>
#include <cstring>

#include <bit>
#include "core/shape.hpp"
#include "core/text.hpp"
#include "core/threads.hpp"
#include "core/visit.hpp"
#include "io/content.hpp"

namespace breakeven::io {
namespace {

struct Header {
  char kind = 0;
  int bytes = 0;
  bool is_big_endian = false;
  bool is_column_major = false;
  Dims shape;
  std::string_view data;
};

/// What follows a key in the header's dictionary.
std::string_view field(const Content& content, std::string_view dictionary, std::string_view key) {
  const size_t colon = dictionary.find(':', dictionary.find(key));
  if (colon == std::string_view::npos)
    content.refuse(fmt::format("its .npy header has no {}", key));
  return trimmed(dictionary.substr(colon + 1));
}

void read_type(const Content& content, std::string_view descr, Header& header) {
  if (descr.starts_with('[')) content.refuse("it holds structured records, not numbers");
  if (descr.size() < 4) content.refuse("its .npy header names no type");
  header.is_big_endian = descr[1] == '>';
  header.kind = descr[2];
  std::from_chars(descr.begin() + 3, descr.end(), header.bytes);
  for (const auto& [kinds, name] : {std::pair{"c", "complex numbers"},
                                    {"O", "Python objects, which are never unpickled"},
                                    {"SUa", "strings"},
                                    {"Mm", "dates or durations"},
                                    {"V", "structured or raw records"}}) {
    if (std::string_view(kinds).find(header.kind) != std::string_view::npos)
      content.refuse(fmt::format("it holds {}; only real numbers are read", name));
  }
  const bool is_power = std::has_single_bit<unsigned>(header.bytes);
  const bool is_known = (header.kind == 'b' && header.bytes == 1) ||
                        ((header.kind == 'i' || header.kind == 'u') && is_power &&
                         header.bytes > 0 && header.bytes <= 8) ||
                        (header.kind == 'f' && is_power && header.bytes >= 2 && header.bytes <= 16);
  if (!is_known)
    content.refuse(fmt::format("its type {:?} is unknown",
                               descr.substr(1, lesser<size_t>(8, descr.find(descr[0], 1) - 1))));
}

Header read_header(const Content& content) {
  const std::string_view bytes = content.bytes;
  if (bytes.size() < 12) content.refuse("its .npy header is cut short");
  if (bytes[6] < 1 || bytes[6] > 3)
    content.refuse(fmt::format("it is .npy version {}, and only 1 to 3 are known",
                               static_cast<uint8_t>(bytes[6])));
  const size_t start = bytes[6] == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &bytes[8], start - 8);
  if (length > bytes.size() - start) content.refuse("its .npy header is cut short");
  const std::string_view dictionary = bytes.substr(start, length);

  Header header{.data = bytes.substr(start + length)};
  read_type(content, field(content, dictionary, "descr"), header);
  const std::string_view order = field(content, dictionary, "fortran_order");
  header.is_column_major = order.starts_with("True");
  const std::string_view shape = field(content, dictionary, "shape");
  if (!shape.starts_with('(') || shape.find(')') == std::string_view::npos ||
      !(header.is_column_major || order.starts_with("False"))) {
    content.refuse("its .npy header is damaged");
  }
  double count = 1;
  for (const std::string_view part : split(shape.substr(1, shape.find(')') - 1), ",")) {
    const std::string_view digits = trimmed(part);
    if (digits.empty()) continue;
    int64_t extent = -1;
    const std::string_view rest(std::from_chars(digits.begin(), digits.end(), extent).ptr,
                                digits.end());
    // Python 2 wrote its long integers with an L.
    if (extent < 0 || !(rest.empty() || rest == "L") || header.shape.size() == Dims::max_rank)
      content.refuse("the shape in its .npy header is damaged, or has over 32 axes");
    header.shape.push_back(extent);
    count *= static_cast<double>(extent);
  }
  if (!(count * header.bytes <= static_cast<double>(header.data.size()))) {
    content.refuse(
        fmt::format("it is cut short: shape {} needs {:.0f} bytes, and {} follow the header",
                    to_string(header.shape), count * header.bytes, header.data.size()));
  }
  return header;
}

template <class Stored>
void convert(const Header& header, const View& out, const auto& to_element) {
  auto* elements = static_cast<decltype(to_element(Stored{}))*>(out.data);
  parallel_ranges(element_count(out.shape), 256 * kibibyte, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      std::array<char, sizeof(Stored)> bytes;
      std::memcpy(bytes.data(), header.data.data() + i * sizeof(Stored), sizeof(Stored));
      if (header.is_big_endian) std::ranges::reverse(bytes);
      elements[i] = to_element(same_bits<Stored>(bytes));
    }
  });
}

}  // namespace

Array read_npy(Content& content) {
  const Header header = read_header(content);
  DType dtype =
      header.kind == 'b' ? DType::boolean : integer_dtype(header.bytes, header.kind == 'i');
  if (header.kind == 'f') dtype = header.bytes <= 4 ? DType::float32 : DType::float64;
  const size_t used = header.data.empty()
                          ? 0
                          : std::accumulate(header.shape.begin(), header.shape.end(), size_t{1},
                                            std::multiplies()) *
                                header.bytes;
  if (used < header.data.size())
    content.skipped.push_back(fmt::format("{} bytes after the array", header.data.size() - used));
  if (header.bytes == 16)
    content.skipped.emplace_back("the digits of its long doubles that float64 cannot hold");

  const bool is_usable = header.bytes == size_of(dtype) && !header.is_big_endian &&
                         reinterpret_cast<uintptr_t>(header.data.data()) % header.bytes == 0;
  if (is_usable && used > 0) {
    const Dims strides = header.is_column_major ? column_major_strides(header.shape)
                                                : row_major_strides(header.shape);
    return {{const_cast<char*>(header.data.data()), dtype, header.shape, strides}, content.owner};
  }
  Array array = content.allocate(header.shape, dtype, header.is_column_major);
  if (header.kind == 'f' && header.bytes == 2) {
    convert<std::uint16_t>(header, array, [](std::uint16_t bits) {
      return static_cast<float>(Eigen::numext::bit_cast<Eigen::half>(bits));
    });
  } else if (header.bytes == 16) {
    convert<long double>(header, array,
                         [](long double value) { return static_cast<double>(value); });
  } else {
    visit_bits(dtype, [&](auto tag) {
      convert<BE_TYPE(tag)>(header, array, [](auto bits) { return bits; });
    });
  }
  return array;
}

}  // namespace breakeven::io
